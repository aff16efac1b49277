"""From a user's [portfolio.NAME] tables to each portfolio's settings."""

import re
from collections.abc import Mapping
from typing import Any

from cavb.errors import SettingsError, require
from cavb.settings.options import apply_options
from cavb.settings.portfolio import PortfolioSettings

# The portfolios and rules that every study has.
RESERVED = (
    *("long_only", "long_short", "deciles", "buffered", "mean_variance", "banded", "chosen"),
    *("delayed", "tangency", "benchmark"),
)


def named_portfolios(*sources: Any) -> dict[str, PortfolioSettings]:
    """From the [portfolio.NAME] tables of several sources, the later winning key by key."""
    tables: dict[str, dict[str, Any]] = {}
    for source in sources:
        require(
            isinstance(source, Mapping) and all(isinstance(t, Mapping) for t in source.values()),
            "`portfolio` holds a table of settings for each portfolio.\nWrite [portfolio.core] in "
            'a file, or portfolio={"core": {"long_only": True}} in Python.',
        )
        for name, table in source.items():
            tables.setdefault(str(name), {}).update(table)
    return {name: _portfolio(name, table) for name, table in tables.items()}


def _portfolio(name: str, table: Mapping[str, Any]) -> PortfolioSettings:
    # The name goes into tables and into the names of columns, so it holds nothing they could run.
    require(
        re.fullmatch(r"\w[\w-]{0,39}", name) and not name.endswith("_gross"),
        f"{name!r} cannot name a portfolio.\n"
        "Use up to 40 letters, digits, _ and -, and do not end it in _gross.",
    )
    require(
        name.lower().replace("-", "_") not in RESERVED,
        f"Every study has a portfolio or a rule called {name}.\nGive yours another name.",
    )
    try:
        return apply_options(PortfolioSettings(), table, "a portfolio")
    except SettingsError as error:
        raise SettingsError(f"In portfolio {name}: {error}") from None
