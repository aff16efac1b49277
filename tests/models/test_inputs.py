"""What the networks are fed: portfolios for the factors, and blocks of rows for the loadings."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power
from support import small_panel, windows

from cavb.models.linear.portfolios import RIDGE, EncoderInput, characteristic_portfolios
from cavb.models.networks.blocks import BLOCK_ROWS, row_blocks


def test_portfolios_match_their_formulas():
    month, columns = small_panel().sections[7], np.arange(8) != 2
    seen = ~np.isnan(month.returns)
    z = np.column_stack([month.past.characteristics[seen][:, columns], np.ones(seen.sum())])
    gram, covariance = z.T @ z / len(z) + RIDGE * np.eye(8), z.T @ month.returns[seen] / len(z)
    for power in (-1, -0.5):
        found = characteristic_portfolios(month.moments, columns, power)
        np.testing.assert_allclose(found, fractional_matrix_power(gram, power) @ covariance)


def test_the_returns_input_zeroes_absent_stocks_and_ignores_entrants():
    train, test = windows(small_panel(), 0, 40, 72)
    inputs, month = EncoderInput.learn("returns", train, 2, centred=False), list(test)[-1]
    returns = dict(zip(month.ids, np.nan_to_num(month.returns), strict=True))
    assert set(returns) - set(inputs.stocks) and set(inputs.stocks) - set(returns)
    expected = np.array([returns.get(stock, 0) for stock in inputs.stocks]) @ inputs.axes
    np.testing.assert_allclose(inputs(month), expected, atol=1e-5)


@given(st.integers(0, 70), st.integers(1, 20))
def test_blocks_cover_each_row_once_and_stay_within_a_month(start, length):
    panel = small_panel()
    (window,) = windows(panel, start, min(start + length, 72))
    blocks = row_blocks(window)
    rows = np.concatenate([np.arange(first, first + size) for _, first, size in blocks])
    np.testing.assert_array_equal(rows, np.arange(window.rows.start, window.rows.stop))
    for month, first, size in blocks:
        assert 0 < size <= BLOCK_ROWS
        assert panel.offsets[month] <= first < first + size <= panel.offsets[month + 1]


def test_past_dispersion_uses_the_three_months_before():
    panel = small_panel()
    months = [panel.sections[t].returns for t in (7, 8, 9)]
    distances = np.concatenate([np.abs(returns - np.nanmedian(returns)) for returns in months])
    np.testing.assert_allclose(panel.sections[10].past.dispersion, np.nanmean(distances), rtol=1e-5)
    assert np.isnan(panel.sections[0].past.dispersion)
