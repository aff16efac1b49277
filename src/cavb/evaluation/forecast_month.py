"""Is a user's column `month` the month forecast, or the date of the panel's row before it?"""

import numpy as np
import polars as pl
from jaxtyping import Float

from cavb.data.companions.forecasts import ONE_DATE, BareMonth
from cavb.errors import DataError
from cavb.evaluation.sample import Sample

# One reading is believed if its correlation is this high, and this many times the other's.
RELATED, CLEARER = 0.1, 1.3
# About this many values of the characteristics are compared with the forecasts.
_VALUES = 5_000_000


def refuse_doubtful_month(
    forecast: Float[np.ndarray, " rows"], sample: Sample, whose: str, timing: BareMonth
) -> None:
    """Refuse, unless the table's span or its forecasts show that `month` is the month forecast."""
    moves = forecast - sample.a_month_late(forecast)
    first, last = timing.span
    if first is None or not np.nan_to_num(moves).any():
        return  # Either reading trades the same stocks.
    start, end = sample.panel.first_month, sample.panel.first_month + len(sample.panel) - 1
    known, later = _agreement(forecast, sample)
    if later > CLEARER * known:
        cause = "they move with the panel's rows of that same month, which were not yet known"
    elif (first, last) == (start - 1, end):
        cause = "they span the months of the panel's rows, and not those of its returns"
    elif known > CLEARER * later or last == end + 1 or first == start + sample.whole.months.start:
        return
    else:
        cause = "neither their span nor the panel's characteristics show which it is"
    raise DataError(
        f"{whose} have a column 'month' that could be the date of the panel's row, a month before "
        f"the return forecast: {cause}.\n{ONE_DATE}"
    )


def _agreement(forecast: Float[np.ndarray, " rows"], sample: Sample) -> tuple[float, float]:
    """How closely the forecasts' changes follow the panel's news: that which was known when their
    month began, and that which came in it. Zero if it could be luck."""
    characteristics = sample.panel.characteristics[sample.whole.rows]
    previous = sample.a_month_late(np.arange(len(forecast), dtype=np.float64))
    earlier = sample.a_month_late(previous)
    after = np.flatnonzero(~np.isnan(earlier))
    now, before = previous[after].astype(np.intp), earlier[after].astype(np.intp)
    ranks, returns = (_ranks(each, sample) for each in (forecast, sample.realized))
    moves, returns = ranks[now] - ranks[before], np.nan_to_num(returns, nan=0.5)
    used = np.flatnonzero(~np.isnan(moves))
    used = used[:: 1 + len(used) * characteristics.shape[1] // _VALUES]
    if len(used) < 30:
        return 0, 0
    moves, after, now, before = moves[used], after[used], now[used], before[used]

    def closest(new: np.ndarray, old: np.ndarray) -> float:
        news = np.column_stack([characteristics[new] - characteristics[old], returns[old]])
        news -= news.mean(axis=0)
        sizes = np.linalg.norm(news, axis=0) * np.linalg.norm(moves - moves.mean())
        best = float(abs(moves @ news / sizes.clip(1e-9)).max())
        return best if best > max(RELATED, 5 / np.sqrt(len(moves))) else 0

    return closest(now, before), closest(after, now)


def _ranks(values: Float[np.ndarray, " rows"], sample: Sample) -> Float[np.ndarray, " rows"]:
    """Between 0 and 1 in each month. A gap stays NaN."""
    rows = pl.DataFrame({"month": sample.months, "value": values}, nan_to_null=True)
    value = pl.col("value")
    return rows.select((value.rank() / (value.count() + 1)).over("month")).to_series().to_numpy()
