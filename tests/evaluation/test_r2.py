import numpy as np
import polars as pl
import pytest
from support import linear_frame, panel_of, windows

from cavb.evaluation.calibration import count_below
from cavb.evaluation.r2 import (
    managed_returns,
    managed_squares,
    pooled_r2,
    pricing_errors,
    r2,
    squares,
)
from cavb.evaluation.significance import t_test


def test_r2_is_against_zero_and_skips_missing_returns():
    realized, predicted = np.array([0.1, -0.2, np.nan]), np.array([0.05, -0.1, 7.0])
    assert r2(realized, predicted) == pytest.approx(1 - (0.05**2 + 0.1**2) / (0.1**2 + 0.2**2))


def test_demeaned_r2_ignores_the_guess_at_the_market():
    realized, months = np.array([0.1, 0.3, np.nan, -0.2, 0.2]), np.array([4, 4, 4, 6, 6])
    predicted = np.array([4.95, 5.05, 99, -3, -3])
    errors, totals = squares(realized, predicted, months, 8, demean=True)
    assert errors == pytest.approx([0, 0, 0, 0, 0.005, 0, 0.08, 0])
    assert pooled_r2(errors, totals) == pytest.approx(1 - (0.005 + 0.08) / 0.1)


def test_count_below():
    quantiles = np.array([[0, 1], [0, 1], [0, 1], [0, 1]])
    assert count_below(np.array([-1, 0.5, 2, np.nan]), quantiles).tolist() == [1, 2]


def managed(frame):
    """Our managed R² of a made-up prediction, and each month's longhand error and total."""
    panel = panel_of(frame, timing="aligned")
    predicted = np.nan_to_num(panel.returns) / 2 + 0.01 * panel.characteristics[:, 0] ** 2
    sums = []
    for t, month in enumerate(panel.sections):
        seen = ~np.isnan(month.returns)
        z = np.column_stack([month.past.characteristics, np.ones(len(seen))])[seen]
        x, guess = (
            np.linalg.lstsq(z, v[seen])[0] for v in (month.returns, predicted[panel.rows(t, t + 1)])
        )
        sums.append([((x - guess) ** 2).sum(), (x**2).sum()])
    realized, guessed = managed_returns(windows(panel, 0, 4, 10), [predicted])
    return pooled_r2(*managed_squares(realized, guessed)), np.array(sums)


@pytest.mark.parametrize("extra", [{}, {"copy": pl.col("c1"), "negated": -pl.col("c2")}])
def test_managed_r2_matches_regressions_even_with_collinear_columns(extra):
    frame = linear_frame(0, months=10)[0].with_columns(**extra)
    frame = frame.with_columns(pl.when(pl.int_range(pl.len()) % 17 > 0).then("ret"))
    found, sums = managed(frame)
    assert found == pytest.approx(1 - sums[:, 0].sum() / sums[:, 1].sum(), abs=1e-9)


def test_a_thin_month_does_not_swamp_the_managed_r2():
    frame = linear_frame(0, months=10)[0]
    found, sums = managed(frame.filter((pl.col("date").dt.month() > 1) | (pl.col("id") <= 7)))
    assert found == pytest.approx(1 - sums[1:, 0].sum() / sums[1:, 1].sum(), abs=1e-9)


def test_pricing_errors_are_t_tests_over_the_months_that_have_the_portfolio():
    realized, fitted = np.random.default_rng(0).normal(0.01, 0.05, (2, 40, 3))
    realized[:7, 1] = fitted[:7, 1] = np.nan
    mean, alpha, t = pricing_errors(realized, fitted)
    assert mean == pytest.approx(12 * np.nanmean(realized, axis=0))
    assert alpha == pytest.approx(12 * np.nanmean(realized - fitted, axis=0))
    residuals = realized - fitted
    assert t[:2] == pytest.approx(
        [t_test(residuals[:, :1])[0][0], t_test(residuals[7:, 1:2])[0][0]]
    )
    assert np.isnan(pricing_errors(realized[:30], fitted[:30])[2]).tolist() == [False, True, False]
