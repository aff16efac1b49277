"""Check a panel as a run would, and give the account, without fitting anything."""

from dataclasses import dataclass
from typing import Any

from cavb.data import DataSettings, Source, load_panel
from cavb.data.overview import overview
from cavb.data.screen import unusable_characteristics
from cavb.errors import require
from cavb.study.options import apply_options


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
    train_months: int = 240,
    macro: Source | None = None,
    portfolios: Source | None = None,
    **options: Any,
) -> Check:
    """Raise the error that `run` would raise about `panel`, or say what would become of it.

    `options` are those of `run` that concern the data, such as `timing` and `exclude`.
    """
    require(train_months >= 1, "train_months must be at least 1.")
    settings = apply_options(DataSettings(), options, "the data")
    loaded = load_panel(panel, settings, macro=macro, portfolios=portfolios)
    first_window = range(min(train_months, len(loaded.panel)))
    unusable = unusable_characteristics(loaded.panel, first_window, 0.0, False)
    return Check(loaded.notes, loaded.checks | {"unusable": unusable}, overview(loaded, unusable))
