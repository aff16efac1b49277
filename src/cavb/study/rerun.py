"""A finished study that is run again, unchanged or at another cost, from its own tables alone."""

import hashlib
import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from cavb.errors import FolderError
from cavb.evaluation.net_returns import traded
from cavb.evaluation.results import Results
from cavb.fingerprint import installed_code
from cavb.storage.stamp import STAMP, has_stamp, write_stamp
from cavb.storage.study_folder import locked, write_results
from cavb.study.plan import Plan

# These are charged on the stored trades, and change no trade unless an optimiser weighs them.
CHARGES = ("cost_bps", "borrow_fee", "impact_coefficient")


@dataclass(frozen=True)
class Rerun:
    """A `plan` for the study in a `folder`. `tables` is a digest of all that it reads."""

    folder: Path
    plan: Plan
    tables: str

    @property
    def key(self) -> str:
        """Changes with the data, the code, and every setting that could change a trade."""
        plan = self.plan
        later = () if plan.weighs_costs else CHARGES
        settings = {name: value for name, value in plan.as_json().items() if name not in later}
        parts = [self.tables, settings, sorted(plan.given - {*CHARGES}), plan.forecast_rules]
        parts += [[repr(spec) for spec in plan.specs.values()], installed_code()]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def record(self, study: Results) -> None:
        """Mark the folder's study as made by this plan. What failed must be tried again."""
        failures = study.manifest["failed_diagnostics"] + study.manifest["failed_rules"]
        failed_trials = study.tuning.filter(part="model")["score"].has_nulls()
        if not (failures or len(study.failed) or failed_trials):
            write_stamp(self.folder, self.key, study.manifest)

    def reprice(self, locks: ExitStack) -> dict[str, Any] | None:
        """Charge the plan's costs, and give the manifest. The folder's lock joins the `locks`.

        None, with nothing changed or locked, unless the folder holds this study whole.
        """
        if not (self.folder / STAMP).is_file():
            return None
        with ExitStack() as lock:
            lock.enter_context(locked(self.folder))
            try:
                study = Results.read(self.folder)
            except FolderError:
                return None
            if not has_stamp(self.folder, self.key, study.manifest):
                return None
            locks.push(lock.pop_all())
        charges = {name: getattr(self.plan.study, name) for name in CHARGES}
        manifest = study.manifest | {"settings": study.manifest["settings"] | charges}
        tables = traded(study.metrics, study.backtests, manifest["settings"])
        tables["fits.csv"] = study.fits.with_columns(reused=pl.lit(True))
        changed = {name: table.lazy() for name, table in tables.items()}
        write_results(self.folder, manifest, changed, kept=manifest["checksums"])
        return manifest
