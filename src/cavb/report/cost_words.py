"""What a study charged for trading, in words."""

from collections.abc import Iterable, Mapping
from typing import Any

from cavb.evaluation.results import Results
from cavb.portfolio.costs import TradingCosts

_UNITS = ((1e12, " trillion"), (1e9, " billion"), (1e6, " million"))


def costs_charged(study: Results, portfolio: str | None = None, as_run: bool = False) -> str:
    """Such as "30 bps and half the spread". A named `portfolio` may have its own AUM and fee."""
    settings = study.as_run if as_run else study.manifest["settings"]
    costs, paid = TradingCosts.of(settings, portfolio=portfolio), study.backtests
    return costs_in_words(costs, bool("spread" in paid and paid["spread"].sum()))


def costs_in_words(costs: TradingCosts, pays_spreads: bool) -> str:
    parts = [f"{costs.bps:g} bps"]
    if pays_spreads:
        parts.append("half the spread")
    if costs.aum and costs.impact_coefficient:
        times = "" if costs.impact_coefficient == 1 else f"{costs.impact_coefficient:g} times the "
        parts.append(f"{times}market impact at an AUM of {money(costs.aum)}")
    if costs.borrow_fee:
        parts.append(f"a borrowing fee of {share(costs.borrow_fee)} a year")
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def has_other_costs(study: Results) -> bool:
    """Whether the portfolios that every study has pay more than a rate on each dollar traded."""
    return costs_charged(study) != f"{study.manifest['settings']['cost_bps']:g} bps"


def own_costs_note(study: Results, among: Iterable[str] = ()) -> str:
    """The costs of the named portfolios that do not pay the study's: all, or those `among`."""
    named = among or study.manifest["settings"].get("portfolio", ())
    own = {name: costs_charged(study, name) for name in named}
    usual = costs_charged(study)
    return " ".join(f"For {name} they are {each}." for name, each in own.items() if each != usual)


def how_often(months: int) -> str:
    return "each month" if months == 1 else f"every {months} months"


def rebalancing(settings: Mapping[str, Any]) -> str:
    """A clause to end a sentence with; none for monthly trades."""
    months = settings.get("rebalance_months", 1)
    return "" if months == 1 else f", rebalanced {how_often(months)}"


def money(amount: float) -> str:
    """To three digits, in the currency of the volumes."""
    amount = float(f"{amount:.3g}")
    size, unit = next(((size, unit) for size, unit in _UNITS if amount >= size), (1, ""))
    return f"{amount / size:,.12g}{unit}"


def share(value: float) -> str:
    return f"{100 * value:g}%"
