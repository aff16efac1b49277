"""Check a panel as a run would, and give the account, without fitting anything."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cavb.api.request import Request
from cavb.data import Source
from cavb.data.overview import overview
from cavb.data.screen import unusable_characteristics


@dataclass(frozen=True)
class Check:
    """The account of a panel that passed: as text when printed, and as JSON data in `checks`."""

    notes: tuple[str, ...]
    checks: dict[str, Any]
    text: str

    def __repr__(self) -> str:
        return self.text


def check(panel: Source, *, config: str | Path | None = None, **options: Any) -> Check:
    """Raise the error that `run` would raise about `panel`, or say what would become of it.

    `options` and `config` are those of `run`, such as `timing` and `exclude`.
    """
    request = Request.of(panel, options, config)
    plan, loaded = request.plan, request.load()
    first_window = range(min(plan.study.train_months, len(loaded.panel)))
    unusable = unusable_characteristics(
        loaded.panel, first_window, plan.study.min_coverage, plan.study.keep_binary
    )
    return Check(loaded.notes, loaded.checks | {"unusable": unusable}, overview(loaded, unusable))
