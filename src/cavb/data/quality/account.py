"""What became of each row on its way into the panel: as JSON data and as sentences."""

from typing import Any

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.schema.plain import PlainPanel
from cavb.months import month_label
from cavb.panel import Panel
from cavb.settings.data import TIMING_IN_WORDS, DataSettings
from cavb.words import counted


def account(
    plain: PlainPanel, pairs: pl.DataFrame, panel: Panel, settings: DataSettings, ledger: Ledger
) -> dict[str, Any]:
    """The `rows_used` here and the ledger's `rows_dropped` add up to its `rows_read`."""
    eligible = plain.keys["eligible"]
    ineligible, blank = int((~eligible).sum()), int((eligible & ~plain.described).sum())
    unreported = int(np.isnan(panel.returns).sum())
    gaps = panel.characteristics.size - int(panel.profile.observed.sum())
    excess = bool(plain.keys["rf"].count()) or settings.returns_are_excess
    vacant = int((np.diff(panel.offsets) == 0).sum())
    remarks = {
        f"{vacant:,} of the {len(panel):,} months have no stock.": vacant,
        f"{counted(ineligible + blank, 'row')} can give only a return: {ineligible:,} not "
        f"eligible, {blank:,} with no characteristic.": ineligible + blank,
        f"Filled {counted(gaps, 'gap')} in the characteristics "
        f"({gaps / panel.characteristics.size:.1%}) with the month's median.": gaps,
        f"No return followed {counted(unreported, 'row')}: such a stock can be held, earns zero, "
        "and is left out of R².": unreported,
        "There is no risk-free rate, so returns count as excess returns. If they are total "
        "returns, give --risk-free.": not excess,
    }
    ledger.remarks.extend(remark for remark, applies in remarks.items() if applies)
    last = panel.first_month + len(panel) - 1
    earned = plain.keys.filter(pl.col("month") >= settings.bounds[0])["ret"].count()
    return {
        "months": {"first": month_label(panel.first_month), "last": month_label(last)},
        "stocks": len(panel.ids),
        "rows_used": {
            "paired with a return": len(pairs) - unreported,
            "ranked, but no return followed": unreported,
            "not eligible": ineligible,
            "no characteristic": blank,
            "too late to predict a return": len(eligible) - len(pairs) - ineligible - blank,
        },
        "returns_unpaired": earned - (len(pairs) - unreported),
        "known_excess": excess,
        "gaps_filled": gaps,
        "timing": {
            "name": settings.timing,
            "meaning": TIMING_IN_WORDS[settings.timing],
            "example": _example(plain, pairs, settings.lag),
        },
        "years": _years(panel),
        "characteristics": _characteristics(panel),
    }


def _example(plain: PlainPanel, pairs: pl.DataFrame, lag: int) -> str:
    paired = pairs.filter(pl.col("excess").is_not_null())
    pair = paired.filter(pl.col("month") == pl.col("month").max()).sort("id").row(0, named=True)
    row = zip(plain.characteristics.columns, plain.characteristics.row(pair["row"]), strict=True)
    values = [f"{name} = {value:.4g}" for name, value in row if value and np.isfinite(value)]
    month = month_label(pair["month"])
    origin = f"its row dated {month}" if lag else "that same row"
    return (
        f"The row of id {pair['id']} dated {month_label(pair['month'] - lag)} "
        f"({', '.join([*values[:2], '...'])}) is used to predict its excess return over {month}, "
        f"{pair['excess']:+.2%}, which comes from {origin}."
    )


def _years(panel: Panel) -> list[dict[str, Any]]:
    stocks, values = np.diff(panel.offsets), panel.profile.observed.mean(axis=1)
    years = (panel.first_month + np.arange(len(panel))) // 12
    summaries = []
    for year in np.unique(years).tolist():
        months = years == year
        rows = max(int(stocks[months].sum()), 1)
        summaries.append(
            {
                "year": year,
                "rows": int(stocks[months].sum()),
                "fewest_stocks": int(stocks[months].min()),
                "most_stocks": int(stocks[months].max()),
                "with_return": round(float(panel.moments.count[months].sum()) / rows, 4),
                "coverage": round(float(values[months].sum()) / rows, 4),
            }
        )
    return summaries


def _characteristics(panel: Panel) -> list[dict[str, Any]]:
    summaries = []
    for name, counts in zip(panel.names, panel.profile.observed.T, strict=True):
        present = [month_label(panel.first_month + int(t)) for t in np.flatnonzero(counts)[:1]]
        coverage = round(float(counts.sum()) / len(panel.returns), 4)
        summaries.append({"name": name, "coverage": coverage, "from": next(iter(present), None)})
    return summaries
