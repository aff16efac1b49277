"""Check a panel as a run would, and give the account, without fitting anything."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cavb.api.request import Request
from cavb.data import Source
from cavb.data.preprocessing.screen import unusable_characteristics
from cavb.errors import CavbError, require
from cavb.evaluation.results import require_caps
from cavb.months import month_label
from cavb.panel import Panel
from cavb.report.summary.panel import overview
from cavb.study.plan import Plan, make_plan
from cavb.study.run import RollingStudy
from cavb.study.schedule import rolling_splits, study_window


@dataclass(frozen=True)
class Check:
    """The account of a panel that passed. Printing it gives the account as text.

    Attributes
    ----------
    notes : What was assumed, filled in or left out.
    checks : The whole account, as JSON data.
    text : The account as it is printed.
    """

    notes: tuple[str, ...]
    checks: dict[str, Any]
    text: str

    def __repr__(self) -> str:
        return self.text


def check(panel: Source, *, config: str | Path | None = None, **options: Any) -> Check:
    """Raise the error that `run` would raise about `panel`, or say what would become of it.

    Parameters
    ----------
    panel : A path, or a Polars or pandas frame, with a row for each stock and month.
    config : A TOML file of settings, as for `run`.
    **options : Those of `run`, such as `timing` and `exclude`. With a study's own settings, its
        windows, models, blends, `forecasts` and `factor_file` are checked as well.
    """
    request = Request.of(panel, options, config, every_blend=True)
    plan, own, factor_file = request.plan, request.forecasts, request.factor_file
    require(
        not plan.study.placebo,
        "A check describes the real returns, so it cannot be a placebo.\nLeave placebo out.",
    )
    loaded = request.load()
    first_test = _first_test_month(loaded.panel, plan)
    has_tables = own or factor_file is not None or request.test_assets is not None
    if has_tables or _describes_a_study(plan, len(loaded.panel), first_test is not None):
        RollingStudy.schedule(loaded, plan, None, own, factor_file, request.test_assets)
    else:
        require_caps(plan.study, bool((loaded.panel.caps > 0).any()))
    first_window = range(min(plan.study.train_months, len(loaded.panel)))
    unusable = unusable_characteristics(
        loaded.panel, first_window, plan.study.min_coverage, plan.study.keep_binary
    )
    checks = loaded.checks | {"unusable": unusable, "first_test_month": first_test}
    return Check(loaded.notes, checks, overview(loaded, unusable, first_test))


def _first_test_month(panel: Panel, plan: Plan) -> str | None:
    """None if the windows do not fit the panel, which may be checked before they are chosen."""
    try:
        study, _ = study_window(panel, plan.study, plan.given)
        test = rolling_splits(panel, study)[0].windows(panel)[2]
    except CavbError:
        return None
    return month_label(panel.sections[test.months.start].past.month)


def _describes_a_study(plan: Plan, months: int, has_windows: bool) -> bool:
    """A panel may be checked before its windows are chosen, so the usual ones need not fit it."""
    study, usual = plan.study, make_plan({})
    changed = {name for name, value in vars(study).items() if value != getattr(usual.study, name)}
    if changed & {"val_months", "test_months", "expanding"} or plan.blends:
        return True
    if study.portfolio and has_windows:  # A run shortens the usual windows for a short panel.
        return True
    changed -= {"train_months", "min_coverage", "keep_binary"}
    fits = months > study.train_months + study.val_months
    return fits and bool(changed or plan.specs != usual.specs)
