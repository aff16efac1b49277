"""Refuse a user's forecasts that plainly hold the returns which they are to forecast."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from jaxtyping import Float, Float64

from cavb.data.companions.forecasts import BareMonth
from cavb.data.quality.audit.evidence import Evidence, Returns
from cavb.data.quality.audit.hindsight import later_prices, summed_returns
from cavb.data.quality.audit.sample import Sample as AuditSample
from cavb.data.schema.plain import PlainPanel
from cavb.errors import DataError
from cavb.evaluation.forecast_month import refuse_doubtful_month
from cavb.evaluation.ranks import rank_correlation
from cavb.evaluation.sample import Sample
from cavb.portfolio.sorts import FEWEST_RANKED

# Rank correlations with returns, where honest forecasts of real stocks stay under 0.1: in any one
# month, on average, and on average for the forecasts' changes.
COPY, FORESIGHT, FOLLOWING = 0.99, 0.5, 0.2
# Rank correlations with each stock's mean return over all the months: suspect, and a plain copy.
WHOLE_SAMPLE, WHOLE_SAMPLE_COPY = 0.8, 0.97
# A mean counts if it is this many standard errors from zero.
SURE = 4


def refuse_hindsight(
    forecast: Float[np.ndarray, " rows"], sample: Sample, whose: str, timing: str
) -> None:
    """`whose` names the forecasts, and `timing` says how their dates were read."""
    forecast = forecast.astype(np.float64)  # The difference of two float32s can overflow.
    for check in (_single_returns, _stock_means, _audited):
        for cause in check(forecast, sample):
            raise DataError(
                f"{whose} {cause}, so they were made after those were known.\n"
                f"Make each from earlier data only, and check its date: here {timing}."
            )
    if isinstance(timing, BareMonth):
        refuse_doubtful_month(forecast, sample, whose, timing)


def _single_returns(forecast: Float[np.ndarray, " rows"], sample: Sample) -> Iterator[str]:
    """Forecasts that hold the return of their month, or of the next.

    A signal that was made after its month, such as momentum or size, holds that month's return as
    one term among many. Its level may hardly show that, but its change does.
    """
    late = sample.a_month_late(forecast)
    for month, values in (("the month after theirs", late), ("their own month", forecast)):
        moves = values - sample.a_month_late(values)
        levels, changes = _correlations(values, sample), _correlations(moves, sample)
        level, change = _sure_mean(levels), _sure_mean(changes)
        if len(copied := np.flatnonzero(np.abs(levels) > COPY)):
            first = f"{sample.dates[copied[0]].item():%Y-%m}"
            yield f"rank stocks just as the returns of {month} do (first: those of {first})"
        elif abs(level) > FORESIGHT:
            yield f"have a rank correlation of {level:.2f} with the returns of {month}"
        elif abs(change) > max(FOLLOWING, abs(level)):
            yield f"change with the returns of {month} (a rank correlation of {change:.2f})"


def _stock_means(forecast: Float[np.ndarray, " rows"], sample: Sample) -> Iterator[str]:
    """First forecasts that are each stock's mean return over training and test months together.

    An honest forecast follows both means only so far as the earlier one foretells the later.
    """
    panel, first = sample.panel, sample.months == 0
    tested = np.arange(len(panel.stocks)) >= sample.whole.rows.start

    earned = ~np.isnan(panel.returns)

    def means(rows: np.ndarray) -> np.ndarray:
        total, count = (
            np.bincount(panel.stocks[rows], each, len(panel.ids))[sample.stocks[first]]
            for each in (panel.returns[rows], None)
        )
        return total / np.where(count >= 6, count, np.nan)

    columns = np.array([forecast[first], *map(means, (earned & ~tested, earned & tested, earned))])
    own, past, coming, whole = columns[:, ~np.isnan(columns).any(axis=0)]
    if len(own) < FEWEST_RANKED // 2:
        return
    both = rank_correlation(own, past) * rank_correlation(own, coming)
    honest = 1.5 * max(rank_correlation(past, coming), 0) + 0.1 + 1 / np.sqrt(len(own))
    found = rank_correlation(own, whole)
    copied = abs(found) > WHOLE_SAMPLE_COPY and rank_correlation(past, whole) < 0.9
    if copied or (abs(found) > WHOLE_SAMPLE and both > honest):
        yield f"have a rank correlation of {found:.2f} with the mean returns of the whole sample"


def _audited(forecast: Float[np.ndarray, " rows"], sample: Sample) -> Iterator[str]:
    """Forecasts that hold later months' returns, by the rules for a panel's columns."""
    months = sample.panel.first_month + sample.whole.months.start + sample.months
    keys = {"month": months.astype(np.int32), "id": sample.stocks, "ret": sample.realized}
    rows, column = pl.DataFrame(keys, nan_to_null=True), pl.DataFrame({"forecast": forecast})
    plain = PlainPanel.of("the forecasts", rows, column, pl.String())
    drawn = AuditSample.draw(plain, plain.described, lag=0)
    evidence = Evidence(Returns(drawn), drawn.values(forecast)[None])
    for rule in (later_prices, summed_returns):
        for finding in rule(evidence):
            if finding.flagged[0]:
                yield f"hold later returns (their column {finding.claim})"


def _correlations(
    values: Float[np.ndarray, " rows"], sample: Sample
) -> Float64[np.ndarray, " months"]:
    """With the returns; NaN in a month with too few stocks to tell."""
    both = ~np.isnan(values) & ~np.isnan(sample.realized)
    ample = np.bincount(sample.months, both, len(sample.whole)) >= FEWEST_RANKED // 2
    return np.where(ample, sample.each_month(rank_correlation, values, sample.realized), np.nan)


def _sure_mean(correlations: Float64[np.ndarray, " months"]) -> float:
    """Zero if it could be luck. Stocks share factors, so one month's correlation can be large."""
    known = correlations[~np.isnan(correlations)]
    if len(known) < 6:
        return 0.0
    error = known.std(ddof=1) / np.sqrt(len(known))
    return float(known.mean()) if abs(known.mean()) > SURE * error else 0.0
