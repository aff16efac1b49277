"""Over many simulated markets, intervals miss and tests reject at their stated 5%, or less."""

import numpy as np
import pytest
from evaluation.markets import DESIGNS, FRESH_DESIGNS, history

from cavb.evaluation.intervals import Ratios, total_r2_intervals
from cavb.evaluation.r2 import pricing_errors
from cavb.evaluation.significance import SIZE, alpha, confidence_set, diebold_mariano
from cavb.portfolio.backtest import sharpe_ratio

MOST = SIZE + 0.02
EVERY_DESIGN = DESIGNS | FRESH_DESIGNS


def missed(found, truth):
    """Before any interval is withheld as too wide."""
    return np.mean(~((found.low <= truth) & (truth <= found.high)))


def pairs(markets):
    """Each market of the first model, against the same market of the second."""
    return np.arange(markets), np.arange(markets) + markets


def sharpe_rates(design, rng, shape):
    for sharpe in (0, 1, 3, 7):
        ((returns, truth),) = design.portfolios(rng, shape, [sharpe], shared=1)
        yield "Sharpe ratio", missed(Ratios.sharpe(returns).intervals(), truth)
    for sharpes in ((0, 0), (2, 2), (7, 7), (1, 0), (7, 2)):
        (first, truth), (second, other) = design.portfolios(rng, shape, sharpes)
        found = Ratios.sharpe(np.hstack([first, second])).differences(*pairs(shape[1]))
        yield "Sharpe difference", missed(found, truth - other)


def r2_rates(name, squares, good, equal, poor):
    """The truth is the R² of all the markets together."""
    truth, worse = (1 - errors.sum() / squares.sum() for errors in (good, poor))
    own = (
        total_r2_intervals(good, squares)
        if name == "total"
        else Ratios.r2(good, squares).intervals()
    )
    yield f"{name} R²", missed(own, truth)
    markets = pairs(squares.shape[1])
    for rival, gap in ((equal, 0), (poor, truth - worse)):
        found = Ratios.r2(np.hstack([good, rival]), np.tile(squares, 2)).differences(*markets)
        yield "R² difference", missed(found, gap)
    yield "Diebold-Mariano", np.mean(diebold_mariano(np.hstack([good, equal]), *markets)[1] <= SIZE)


def alpha_rate(returns, factors):
    """`factors` is markets by months by factors."""
    return np.mean(
        [alpha(*each)["p_value"] <= SIZE for each in zip(returns.T, factors, strict=True)]
    )


def exclusion_rate(losses):
    """How often the confidence set drops any of these equally good models."""
    return np.mean([confidence_set(market).min() <= SIZE for market in np.transpose(losses)])


def design_rates(design, rng, shape):
    yield from sharpe_rates(design, rng, shape)
    for sharpe in (0, 7):
        squares, total, predictive = design.squares(rng, shape, sharpe, [1, 1, 3])
        yield from r2_rates("total", squares, *total)
        yield from r2_rates("predictive", squares, *predictive)
    (noise, _), *factors = design.portfolios(rng, shape, [0, 0.4, 1, 3], shared=0)
    factors = np.array([returns for returns, _ in factors])
    yield "alpha", alpha_rate(noise + factors.sum(axis=0), factors.T)
    yield "pricing error", np.mean(np.abs(pricing_errors(noise, 0 * noise)[2]) > 1.96)


def set_rates(design, rng, shape, models):
    _, total, predictive = design.squares(rng, shape, 1, [1] * models)
    losses = [-returns for returns, _ in design.portfolios(rng, shape, [1] * models)]
    for each in (total, predictive, losses):
        yield f"confidence set of {models}", exclusion_rate(each)


def stock_rates(rng, shape):
    months, markets = shape
    total, predictive, earned, factors = zip(
        *(history(rng, months // 12 * 12, 4) for _ in range(markets)), strict=True
    )
    for name, sums in {"total": total, "predictive": predictive}.items():
        errors, squares = np.transpose(sums, (1, 3, 2, 0))
        yield from r2_rates(name, squares[0], errors[0], errors[1], errors[3])
        yield "confidence set of 3", exclusion_rate(errors[:3])
    good, _, _, poor = np.transpose(earned)
    truth, worse = sharpe_ratio(good.ravel()), sharpe_ratio(poor.ravel())
    yield "Sharpe ratio", missed(Ratios.sharpe(good).intervals(), truth)
    found = Ratios.sharpe(np.hstack([good, poor])).differences(*pairs(markets))
    yield "Sharpe difference", missed(found, truth - worse)
    yield "alpha", alpha_rate(good, factors)  # The portfolio holds only these factors and noise.


def highest(rates):
    """Prints each test's mean and highest rate over the designs, and gives the highest of all."""
    by_test = {}
    for design, own in rates.items():
        for name, rate in own:
            by_test.setdefault(name, []).append((rate, design))
    for name, found in by_test.items():
        mean, (most, design) = np.mean([rate for rate, _ in found]), max(found)
        print(f"\n{name}: mean {mean:.1%}, highest {most:.1%} ({design})", end="")
    return max(max(found)[0] for found in by_test.values())


@pytest.mark.parametrize("months", [24, 156])
@pytest.mark.slow
def test_rates_in_a_few_markets(months):
    rng, shape = np.random.default_rng(months), (months, 400)
    names = "clustering", "rewarded spell", "all, left skew", "autocorrelated spell"
    rates = {name: design_rates(EVERY_DESIGN[name], rng, shape) for name in names}
    rates["sets"] = set_rates(DESIGNS["all, left skew"], rng, (months, 200), 9)
    assert highest(rates) <= MOST + 0.015  # With room for the luck of so few.


def test_caution_leaves_the_intervals_narrow_and_the_tests_powerful():
    """Against what is exact for independent normal returns, over 156 months."""
    rng = np.random.default_rng(0)
    for sharpe, wider, power in ((0.5, 1.2, 0.3), (1, 1.25, 0.85), (7, 1.75, 1)):
        ((returns, _),) = DESIGNS["normal"].portfolios(rng, (156, 500), [sharpe])
        found = Ratios.sharpe(returns).intervals()
        exact = 2 * 1.96 * np.sqrt((12 + sharpe**2 / 2) / 156)
        assert np.median(found.high - found.low) < wider * exact
        assert np.mean(found.low > 0) >= power


@pytest.mark.slow
@pytest.mark.parametrize("months", [24, 60, 156, 400])
def test_rates_in_many_markets(months):
    rng, shape = np.random.default_rng([2029, months]), (months, 4000)
    rates = {name: design_rates(design, rng, shape) for name, design in EVERY_DESIGN.items()}
    assert highest(rates | {"stocks": stock_rates(rng, shape)}) <= MOST


@pytest.mark.slow
@pytest.mark.parametrize("months", [24, 60, 156, 400])
@pytest.mark.parametrize(
    ("models", "names"),
    [(9, EVERY_DESIGN), (54, ["autocorrelation", "all, left skew"])],
    ids=["9", "54"],
)
def test_the_confidence_set_in_many_markets(months, models, names):
    rng, shape = np.random.default_rng([2030, months]), (months, 1000)
    assert highest({n: set_rates(EVERY_DESIGN[n], rng, shape, models) for n in names}) <= MOST


@pytest.mark.slow
@pytest.mark.parametrize("months", [60, 156])
@pytest.mark.parametrize("name", ["normal", "turbulent spell", "all, left skew"])
def test_the_sharpe_intervals_that_are_printed_keep_the_rate_too(months, name):
    rng = np.random.default_rng([2030, months])
    for sharpe in (1, 3):
        ((returns, truth),) = DESIGNS[name].portfolios(rng, (months, 4000), [sharpe], shared=1)
        found = Ratios.sharpe(returns).intervals().informative(r2=False)
        widths, power = found.high - found.low, np.mean(found.p_value <= SIZE)
        print(f"\n{name}, {months} months, {sharpe}: {np.nanmedian(widths):.1f} wide, {power:.0%}")
        misses = (found.low > truth) | (found.high < truth)
        assert misses[~np.isnan(widths)].mean() <= MOST
