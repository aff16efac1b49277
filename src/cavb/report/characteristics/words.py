"""What a description calls its sorts, and the sentences on method that its tables share."""

from math import floor, log10

import polars as pl

from cavb.evaluation.characteristics.months import View
from cavb.evaluation.characteristics.regressions import WINSORISED
from cavb.evaluation.characteristics.results import Described
from cavb.evaluation.significance import FEWEST_MONTHS
from cavb.portfolio.costs import TradingCosts
from cavb.report.cost_words import costs_in_words, share
from cavb.report.words import UNKNOWN, number, weighting
from cavb.words import counted, listed

ERRORS = (
    "Standard errors, in brackets, are Newey-West with √T − 1 lags for T months, no smaller "
    "than for independent months, and widened so that 1.96 is the critical value of t. They need "
    f"{FEWEST_MONTHS} months."
)
BOLD = "Bold is significant at 5% after Holm's allowance for trying every characteristic."
_UNITS = {
    "ranks": "from the lowest rank to the highest",
    "z-scores": f"for one standard deviation, after winsorising {share(WINSORISED)} of each tail",
    "raw": "for one unit of the characteristic, as it is in the file",
}


def look_ahead(found: Described) -> str:
    choosing = "choosing a study's characteristics or their signs by it looks ahead"
    if found.data.end:
        last = found.sample.filter("used")["month"][-1]
        return f"This ends in {last:%Y-%m}, so {choosing} unless the test months begin later."
    return (
        f"This runs to the panel's last month, so {choosing}. For that, end it before the "
        "study's first test month, with --end."
    )


def view_name(view: View) -> str:
    return weighting(view._asdict())


def view_slug(view: View) -> str:
    return view.weighting + ("" if view.microcaps else "_no_microcaps")


def period(found: Described) -> str:
    months = found.sample.filter("used")["month"]
    return f"{months[0]:%Y-%m} to {months[-1]:%Y-%m}"


def sorts_in(found: Described, view: View) -> pl.DataFrame:
    return found.sorts.filter(**view._asdict())


def strongest(found: Described, most: int | None = None) -> pl.DataFrame:
    """The leading view's sorts, the surest first. One that was never sorted is left out."""
    sorts = sorts_in(found, found.view).drop_nulls("spread")
    order = pl.col("t").abs(), pl.col("spread").abs()
    return sorts.sort(order, descending=True, nulls_last=True, maintain_order=True)[:most]


def significant(value: float | None, scale: float | None = None) -> str:
    """A number in the user's own unit, to the decimals that give the `scale` three digits."""
    if value is None:
        return UNKNOWN
    scale = abs(scale or value or 1)
    if not 1e-4 <= scale < 1e6 or abs(value) >= 1e7:
        return f"{value:.2e}"
    return number(value, max(2 - floor(log10(scale)), 0))


def ranking(found: Described) -> str:
    return " Ranks are within sectors." if found.data.rank_within_sectors else ""


def sorting(found: Described, microcaps: bool) -> str:
    """How the deciles are made, and what `microcaps` are if they need explaining."""
    note = (
        "Each month, the stocks that have the characteristic are sorted into deciles, which are "
        "held for the next month. A stock with no return earns zero. Tied stocks are split between "
        f"deciles.{ranking(found)}"
    )
    if found.summary["is_dummy"].any():
        note += " A dummy has only its two groups."
    return note + (f" {microcaps_are(found)}" if microcaps else "")


def microcaps_are(found: Described) -> str:
    total = share(found.study.microcap_share)
    return f"Microcaps are the smallest stocks that make up {total} of the market cap."


def costs(found: Described) -> str:
    return costs_in_words(TradingCosts.of(found.study), "spreads" in found.data.side_columns)


def slope_unit(found: Described) -> str:
    unit = found.settings.regressors
    dummies = found.summary["is_dummy"].any() and unit != "raw"
    return (
        f"A slope is the monthly return, in percent, {_UNITS[unit]}"
        f"{'; a dummy goes from 0 to 1' if dummies else ''}.{ranking(found)}"
    )


def slope_errors(found: Described) -> str:
    if (lags := found.settings.lags) is None:
        return ERRORS
    return f"Standard errors, in brackets, are Newey-West with {counted(lags, 'lag')}."


def joint_sample(found: Described) -> str:
    """Which stocks and characteristics the joint regression has, to follow a sentence on it."""
    joint, words = found.regressions, []
    if joint.complete < 1 and joint.filled:
        words.append(f"Its gaps, in {1 - joint.complete:.1%} of the rows, get the month's mean.")
    elif joint.complete < 1:
        words.append(f"It uses the {joint.complete:.1%} of the rows that have no gap.")
    if joint.collinear:
        names = [f"{name} ({counted(months, 'month')})" for name, months in joint.collinear.items()]
        words.append(f"Left out as collinear with earlier columns: {listed(names)}.")
    return " ".join(words)
