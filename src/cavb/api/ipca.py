"""IPCA's bootstrap tests."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from cavb.api.request import Request
from cavb.data import Source
from cavb.data.simulate import Simulation
from cavb.models.ipca import IPCA
from cavb.study.ipca_tests import run_tests
from cavb.study.schedule import whole_split


@dataclass(frozen=True, eq=False, repr=False)
class IPCATests:
    """`alpha` has a row for each K, and `characteristics` one for each K and characteristic."""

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
    return [f"{p:.3f}" if p >= 0.0005 else "<0.001" for p in tests["p_value"]]


def ipca_tests(
    panel: Source | Simulation,
    *,
    draws: int = 1000,
    config: str | Path | None = None,
    **settings: Any,
) -> IPCATests:
    """Test IPCA for alpha, and each characteristic for its part in the loadings, on all months.

    `settings` and `config` are those of `run`, such as `factors="1-6"`, `start` and `seed`.
    """
    request = Request.of(panel, settings | {"models": "ipca"}, config)
    loaded, study = request.load(), request.plan.study
    split = whole_split(loaded.panel, study, validation_months=0)
    window = split.windows(loaded.panel)[0]
    left_out = (f"Left out {name}: it is {why}." for name, why in split.dropped.items())
    notes = f"Timing: {request.plan.data.timing}.", *loaded.notes, *left_out
    alpha, rest = [], []
    for (_, k), contender in request.plan.contenders.items():
        assert isinstance(contender.model, IPCA)
        first, *others = run_tests(contender.model, window, draws, study.seed)
        alpha.append({"k": k, **asdict(first)})
        rest += [{"k": k, **asdict(verdict)} for verdict in others]
    characteristics = pl.DataFrame(rest).rename({"test": "characteristic"})
    return IPCATests(pl.DataFrame(alpha).drop("test"), characteristics, str(window), draws, notes)
