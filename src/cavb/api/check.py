"""Check a panel as a run would, and give the account, without fitting anything."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cavb.data import Source, load_panel
from cavb.data.overview import overview
from cavb.data.screen import unusable_characteristics
from cavb.study.settings import make_plan


@dataclass(frozen=True)
class Check:
    """The account of a panel that passed: as text when printed, and as JSON data in `checks`."""

    notes: tuple[str, ...]
    checks: dict[str, Any]
    text: str

    def __repr__(self) -> str:
        return self.text


def check(
    panel: Source,
    *,
    config: str | Path | None = None,
    macro: Source | None = None,
    portfolios: Source | None = None,
    **options: Any,
) -> Check:
    """Raise the error that `run` would raise about `panel`, or say what would become of it.

    `options` and `config` are those of `run`, such as `timing` and `exclude`.
    """
    plan = make_plan(options, config)
    loaded = load_panel(panel, plan.data, macro=macro, portfolios=portfolios)
    first_window = range(min(plan.study.train_months, len(loaded.panel)))
    unusable = unusable_characteristics(
        loaded.panel, first_window, plan.study.min_coverage, plan.study.keep_binary
    )
    return Check(loaded.notes, loaded.checks | {"unusable": unusable}, overview(loaded, unusable))
