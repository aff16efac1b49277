"""The decay of forecasts, against a longhand version and a planted half-life."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata
from support import aligned_frame, panel_of, small_panel, windows

from cavb.evaluation.decay import half_life, mean_decay, monthly_decay
from cavb.evaluation.sample import Sample
from cavb.report.tables.decay import half_life_words
from cavb.storage.tables import stack


def decay_of(sample, forecast):
    part = monthly_decay(sample, forecast)
    return stack([(("any", 0), part)], pl.String)["decay.parquet"].collect()


def ranked(values):
    known = {stock: value for stock, value in values.items() if not np.isnan(value)}
    return dict(zip(known, rankdata(list(known.values())), strict=True))


def pearson(first, second):
    return np.corrcoef([(first[s], second[s]) for s in first if s in second], rowvar=False)[0, 1]


@pytest.mark.parametrize("seed", range(2))
def test_each_month_and_horizon_is_the_longhand_one_with_the_stocks_that_leave(seed):
    sample, rng = Sample(windows(small_panel(), 50, 58, 66)), np.random.default_rng(seed)
    forecast = rng.normal(size=len(sample.stocks)) + np.sin(sample.stocks)
    forecast[rng.random(len(forecast)) < 0.05] = np.nan
    forecasts, returns = (
        sample.each_month(lambda *both: dict(zip(*both, strict=True)), sample.stocks, values)
        for values in (forecast, sample.realized.astype(float))
    )
    found, left = decay_of(sample, forecast), 0
    assert len(found) == sum(16 - age for age in range(12))
    for row in found.rows(named=True):
        t, horizon = sample.dates.tolist().index(row["month"]), row["horizon"]
        ranks, later = ranked(forecasts[t]), returns[t + horizon - 1]
        order, size = sorted(ranks, key=ranks.get), len(ranks) // 10
        earned = np.nan_to_num([later.get(stock, 0) for stock in order])
        left += sum(stock not in later for stock in order[:size])
        assert row["spread"] == pytest.approx(earned[-size:].mean() - earned[:size].mean())
        assert row["correlation"] == pytest.approx(pearson(ranks, ranked(later)))
        again = pearson(ranks, ranked(forecasts[t + horizon])) if t + horizon < 16 else None
        assert row["autocorrelation"] == pytest.approx(again)
    assert left


def planted(persistence, strength):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(60, 300))
    for t in range(1, 60):
        signal[t] = persistence * signal[t - 1] + np.sqrt(1 - persistence**2) * signal[t]
    returns = 0.1 * (strength * signal + rng.normal(size=signal.shape))
    panel = panel_of(aligned_frame(rng.random((60, 300, 1)), returns), timing="aligned")
    forecast = signal[:, panel.ids.astype(int) - 1].ravel()
    return decay_of(Sample(windows(panel, 0, 60)), forecast)


@pytest.mark.parametrize(
    ("persistence", "strength", "words"),
    [
        (0.5 ** (1 / 3), 0.4, "about 3 months. The ranking itself has a half-life of about 3 m"),
        (0.0, 0.4, "The skill has a half-life of under a month"),
        (0.99, 0.4, "over 11 months. The ranking itself has a half-life of over 12 months"),
        (0.5, 0.0, "no clear skill"),
    ],
)
def test_a_planted_half_life_is_found(persistence, strength, words):
    horizons = mean_decay(planted(persistence, strength))
    assert words in half_life_words(horizons)
    if not strength:  # A rank correlation of noise has a variance of 1 / (N - 1).
        expected = (299 * horizons["months"].to_numpy()) ** -0.5
        assert np.mean(horizons["correlation_error"].to_numpy() / expected) == pytest.approx(
            1.1, abs=0.2
        )


def test_few_months_give_means_but_no_errors_and_no_half_life_of_skill():
    horizons = mean_decay(planted(0.5, 0.4).group_by("horizon", maintain_order=True).head(23))
    assert (horizons["correlation"].count(), horizons["correlation_error"].count()) == (12, 0)
    assert half_life_words(horizons).startswith("A half-life needs 24 test months")


def test_a_half_life_lies_between_months():
    assert half_life(np.array([1, 0.8, 0.4, 0.9])) == pytest.approx(1.75)
