"""IPCA's bootstrap tests."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from cavb.api.request import Request
from cavb.data import Source
from cavb.data.io.limits import refuse_wide_panel
from cavb.data.preprocessing.placebo import shuffled
from cavb.datasets.simulate import Simulation
from cavb.errors import SettingsError, require
from cavb.models.factor.ipca import IPCA
from cavb.settings.declaring import settings_of
from cavb.settings.study import PIPELINE_NAMES, StudySettings
from cavb.study.ipca_tests import run_tests
from cavb.study.plan import Plan
from cavb.study.schedule import whole_split
from cavb.study.specs import ModelSpec
from cavb.words import listed

# Of a study's settings, the tests use only these, and those of the data but for its two tables.
_USED = ("models", *settings_of("ipca_tests", StudySettings))
_UNUSED = [
    *(name for name in asdict(StudySettings()) if name not in _USED),
    *(*PIPELINE_NAMES, "refit", "tune", "blend", "macro", "portfolios"),
]


@dataclass(frozen=True, eq=False, repr=False)
class IPCATests:
    """The statistics and p-values of IPCA's bootstrap tests.

    Attributes
    ----------
    alpha : The test of no alpha, with a row for each number of factors K.
    characteristics : A row for each K and characteristic. The p-values are null at a K whose last
        factor cannot be told from noise.
    months : The months that were tested.
    draws : The number of bootstrap draws.
    notes : What you should know of the data and the tests.
    """

    alpha: pl.DataFrame
    characteristics: pl.DataFrame
    months: str
    draws: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        factors = self.alpha["k"].to_list()
        rows = [("", [f"K={k}" for k in factors]), ("Null: no alpha", _cells(self.alpha))]
        rows.append(("Null: no loading depends on", []))
        groups = self.characteristics.group_by("characteristic", maintain_order=True)
        rows += [(f"  {name}", _cells(tests)) for (name,), tests in groups]
        width = max(len(label) for label, _ in rows)
        lines = [label.ljust(width) + "".join(f"{c:>8}" for c in cells) for label, cells in rows]
        title = f"IPCA in sample, {self.months}: p-values from {self.draws:,} bootstrap draws"
        return "\n".join([*self.notes, title, *(line.rstrip() for line in lines)])


def _cells(tests: pl.DataFrame) -> list[str]:
    return ["" if p is None else f"{p:.3f}" if p >= 0.0005 else "<0.001" for p in tests["p_value"]]


def ipca_tests(
    panel: Source | Simulation,
    *,
    draws: int = 1000,
    config: str | Path | None = None,
    **settings: Any,
) -> IPCATests:
    """Test IPCA for alpha, and each characteristic for its part in the loadings, on all months.

    Parameters
    ----------
    panel : A path, a Polars or pandas frame, or a simulation, with a row for each stock and month.
    draws : The number of bootstrap draws.
    config : A study's TOML file. It may hold settings that the tests do not use, which the notes
        then name.
    **settings : Those of `run` that bear on the tests: how the panel is read, `factors`, `seed`,
        `placebo`, `min_coverage`, `keep_binary` and IPCA's own. Any other is refused.
    """
    for name in (name for name in _UNUSED if settings.get(name) is not None):
        raise SettingsError(
            f"{name} has no part in IPCA's tests, which fit all the months once and trade nothing."
            "\nLeave it out. To choose the months, use start and end."
        )
    request = Request.of(panel, {"models": "ipca"} | settings, config)
    plan, study = request.plan, request.plan.study
    require(
        len({name for name, _ in plan.specs}) == 1,
        "The tests are of one model.\nLeave models out, or name one variant of IPCA.",
    )
    models = [_testable(spec) for spec in plan.specs.values()]
    loaded = request.load()
    refuse_wide_panel(loaded.name, len(loaded.panel), len(loaded.panel.names))
    tested = shuffled(loaded.panel, study.seed) if study.placebo else loaded.panel
    split = whole_split(tested, study, validation_months=0)
    window = split.windows(tested)[0]
    left_out = (f"Left out {name}: it is {why}." for name, why in split.dropped.items())
    notes = *_about_settings(plan), *loaded.notes, *left_out
    alpha, rest = [], []
    for model in models:
        first, *others = run_tests(model, window, draws, study.seed)
        alpha.append({"k": model.k, **asdict(first)})
        rest += [{"k": model.k, **asdict(verdict)} for verdict in others]
    characteristics = pl.DataFrame(rest, schema_overrides={"p_value": pl.Float64})
    characteristics = characteristics.rename({"test": "characteristic"})
    if weak := sorted({row["k"] for row in rest if row["p_value"] is None}):
        notes += (
            f"The characteristics have no p-values at K={', '.join(map(str, weak))}: the last "
            "factor cannot be told from noise, and the test would reject too often. Use fewer "
            "factors, or more months or stocks.",
        )
    return IPCATests(pl.DataFrame(alpha).drop("test"), characteristics, str(window), draws, notes)


def _testable(spec: ModelSpec) -> IPCA:
    model, name = spec.model, spec.name
    if not isinstance(model, IPCA):
        raise SettingsError(f"The tests are of IPCA, and {name} is not.\nLeave models out.")
    require(
        not spec.candidates,
        f"The tests have no validation months on which to tune {name}.\n"
        f"Take out its grid, and give the settings to test under [model.{name}].",
    )
    require(
        not model.alpha,
        "The tests fit IPCA both with alphas and without, so alpha cannot be set.\nLeave it out.",
    )
    return model


def _about_settings(plan: Plan) -> Iterator[str]:
    yield f"Timing: {plan.data.timing}."
    if plan.study.placebo:
        yield "PLACEBO: each month's returns were shuffled among its stocks."
    given, usual = plan.as_json(), asdict(StudySettings())
    if unused := [name for name in _UNUSED if name in usual and given[name] != usual[name]]:
        yield f"These tests do not use the file's {listed(unused, most=20)}."
