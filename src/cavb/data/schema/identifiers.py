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
    r"country|region|state|code|id|key|fyear|fyr|f?qtr|quarter|obs|row(num(ber)?)?"
)
_NOT_A_CODE = re.compile(r"mom|ret|adj|rank|count|num|(?<![a-z])n(?![a-z])|size|score|decile|age")
# A stock changes its sector this seldom, and even its credit rating five times as often.
RECLASSIFIED = 0.003


def is_key(name: str) -> bool:
    """Whether a column's name alone marks it as a key or a code."""
    return bool(_KEY.fullmatch(name.lower()))


def why_an_identifier(column: pl.Series, plain: PlainPanel) -> str | None:
    """What the column is, if its values show it to be no characteristic."""
    values = column.to_numpy()
    if not (_whole(values[:1000]) and _whole(values)):  # The first rows clear nearly every column.
        return None
    known = values[np.isfinite(values)]
    if (distinct := pl.Series(known).n_unique()) <= 2:
        return None
    name = column.name.lower()
    words = re.findall(r"[a-z]+", name)
    if any(map(_CODE.fullmatch, words)) and not _NOT_A_CODE.search(name.replace("country", "")):
        return "keys or codes by their names"

    histories = plain.histories
    changes = np.diff(histories.ordered(column))[histories.steps[1:] > 0]
    changes = changes[np.isfinite(changes)]
    if distinct == len(values) >= 30:
        packed = np.ptp(known) < 2 * distinct
        if packed or (np.diff(values) > 0).all() or (len(changes) >= 30 and (changes > 0).all()):
            return "row numbers"
    if _are_dates(known):
        return "dates"
    lasting = len(changes) >= max(200, 0.9 * len(known))
    if lasting and (changes != 0).mean() < RECLASSIFIED:
        return "whole numbers that a stock keeps, such as a sector's code"
    return None


def _whole(values: np.ndarray) -> bool:
    return not (np.floor(values) < values).any()


def _are_dates(values: np.ndarray) -> bool:
    """Whether they are YYYYMM or YYYYMMDD. As a float32, the day may be off by one."""
    months = values.astype(np.float64) // (100 if values.min() > 1e7 else 1)
    return bool(((months // 100 >= 1900) & (months // 100 <= 2100) & (months % 100 <= 12)).all())
