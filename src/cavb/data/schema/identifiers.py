"""Numeric columns that identify or classify, which ranking would turn into nonsense."""

import re

import numpy as np
import polars as pl

from cavb.data.schema.plain import PlainPanel

_KEY = re.compile(
    r"l?permno|l?permco|gvkey|iid|n?cusip|cik|isin|sedol|ticker|id|stock_id|"
    r"date|datadate|yyyymm|yyyymmdd|year|month|index|level_\d|"
    r"h?siccd|sic\d?|naics|gics|ff\d\d|shrcd|h?exchcd"
)
# A part of a name that marks a code, unless the values are not whole, as in `industry_momentum`.
_CODE = re.compile(
    r"g?(sub)?(sector|ind|industry|group)|sich?|naicsh?|gics|icb|trbc|nace|ffi?|exch(g|cd|ange)?|"
    r"country|region|state|code|id|key|fyear|fyr|f?qtr|quarter|obs|row(num(ber)?)?|[a-z]*indcd|"
    r"[dmqy]?date"
)
_NOT_A_CODE = re.compile(r"mom|ret|adj|rank|count|num|(?<![a-z])n(?![a-z])|size|score|decile|age")
# A stock changes its sector this seldom, and even its credit rating five times as often.
RECLASSIFIED = 0.003
# With a code's word in its name, a column may change this often and still be a code.
RECLASSIFIED_IF_NAMED = 0.05


def is_key(name: str) -> bool:
    """Whether a column's name alone marks it as a key or a code."""
    return bool(_KEY.fullmatch(name.lower()))


def why_an_identifier(column: pl.Series, plain: PlainPanel) -> str | None:
    """What the column is, if its values show it to be no characteristic."""
    values = column.to_numpy()
    if not (_whole(values[:1000]) and _whole(values)):  # The first rows clear nearly every column.
        return None
    values = values.astype(np.float64)  # The difference of two float32s can overflow.
    values[np.isinf(values)] = np.nan
    known = values[~np.isnan(values)]
    if (distinct := pl.Series(known).n_unique()) <= 2:
        return None
    histories = plain.histories
    changes = np.diff(values[histories.rows])[histories.steps[1:] > 0]
    changes = changes[~np.isnan(changes)]
    stocks = np.count_nonzero(histories.steps == 0)
    steady = np.count_nonzero(changes) <= RECLASSIFIED_IF_NAMED * len(changes)
    if _named_as_a_code(column.name, distinct, classifies=bool(steady and distinct <= stocks)):
        return "keys or codes by their names"
    if distinct == len(values) >= 30:
        packed = np.ptp(known) < 2 * distinct
        if packed or (np.diff(values) > 0).all() or (len(changes) >= 30 and (changes > 0).all()):
            return "row numbers"
    if _are_dates(known) or _count_time(column, plain):
        return "dates"
    lasting = len(changes) >= max(200, 0.9 * len(known))
    if lasting and (changes != 0).mean() < RECLASSIFIED:
        return "whole numbers that a stock keeps, such as a sector's code"
    return None


def _named_as_a_code(name: str, distinct: int, classifies: bool) -> bool:
    """`Industry Code` is one by its name alone. `exchange_type` and `exchange_volume` may be."""
    name = name.lower()
    coded = [bool(_CODE.fullmatch(word)) for word in re.findall(r"[a-z]+", name)]
    if not any(coded) or _NOT_A_CODE.search(name.replace("country", "")):
        return False
    return all(coded) or classifies or (coded[-1] and distinct <= 12)


def _count_time(column: pl.Series, plain: PlainPanel) -> bool:
    """Whether no value is below any of an earlier month, as with Stata's and Excel's dates."""
    rows = pl.DataFrame({"month": plain.keys["month"], "value": column})
    value = pl.col("value")
    months = rows.filter(value.is_finite()).group_by("month").agg(low=value.min(), high=value.max())
    low, high = months.sort("month").select("low", "high").to_numpy().T
    return len(months) >= 12 and bool((low[1:] >= high[:-1]).all())


def _whole(values: np.ndarray) -> bool:
    return not (np.floor(values) < values).any()


def _are_dates(values: np.ndarray) -> bool:
    """Whether they are YYYYMM or YYYYMMDD. As a float32, the day may be off by one."""
    months = values.astype(np.float64) // (100 if values.min() > 1e7 else 1)
    return bool(((months // 100 >= 1900) & (months // 100 <= 2100) & (months % 100 <= 12)).all())
