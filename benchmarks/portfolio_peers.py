"""cvxportfolio's and skfolio's side of backtest.py. It runs in their environment, without cavb.

Both get the risk in its factor form. skfolio solves with its default, Clarabel. cvxportfolio needs
ECOS installed, as Clarabel fails on some of its problems.
"""

import json
import sys
import time
import warnings
from types import SimpleNamespace

import cvxportfolio as cvx
import cvxpy as cp
import numpy as np
import pandas as pd
from skfolio import RiskMeasure
from skfolio.optimization import MeanRisk, ObjectiveFunction
from skfolio.prior import BasePrior, CovarianceSqrt, ReturnDistribution


def by_cvxportfolio(month: SimpleNamespace) -> np.ndarray:
    ids = [f"s{number}" for number in range(len(month.forecast))]

    def series(values: np.ndarray) -> pd.Series:
        return pd.Series(values, ids)

    def with_cash(weights: np.ndarray) -> pd.Series:
        return pd.Series(np.r_[weights, 1 - weights.sum()], [*ids, "cash"])

    def risk() -> cvx.FactorModelCovariance:
        factors = pd.DataFrame(month.exposures.T, columns=ids)
        return cvx.FactorModelCovariance(F=factors, d=series(month.specific_variance))

    rows = pd.DataFrame(month.rows.T, ids)
    objective = (
        cvx.ReturnsForecast(series(month.forecast))
        - float(month.risk_aversion) / 2 * risk()
        - cvx.TransactionCost(series(month.linear_cost), 1.0, 1.0, series(month.impact))
        - cvx.HoldingCost(short_fees=100 * month.borrow_fee[0], periods_per_year=1)
    )
    limits = [
        risk() <= float(month.risk) ** 2,
        cvx.MinWeights(series(month.floor)),
        cvx.MaxWeights(series(month.cap)),
        cvx.FactorMinLimit(rows, pd.Series(month.lower)),
        cvx.FactorMaxLimit(rows, pd.Series(month.upper)),
        cvx.TurnoverLimit(float(month.turnover) / 2),
        cvx.NoCash() if month.budget else cvx.DollarNeutral(),
        *([cvx.LeverageLimit(float(month.leverage))] if month.leverage else []),
    ]
    benchmark = with_cash(month.benchmark)
    policy = cvx.SinglePeriodOptimization(
        objective, limits, False, None, benchmark, solver="ECOS", ignore_dpp=True
    )
    trades = policy.execute(with_cash(month.held), None, pd.Timestamp("2000-01-31"))[0]
    return month.held + trades[ids].to_numpy()


def by_skfolio(month: SimpleNamespace) -> np.ndarray:
    """Over the active weights. It has no impact or limit on total turnover, so those are added."""
    index, n = month.benchmark, len(month.forecast)
    returns, held, centre = np.zeros((2, n)), month.held - index, month.rows @ index

    class Distribution(ReturnDistribution):
        covariance_sqrt = CovarianceSqrt((month.exposures,), np.sqrt(month.specific_variance))

    class Given(BasePrior):
        def __init__(self) -> None:
            pass

        def fit(self, X: np.ndarray, y: None = None) -> "Given":
            unread = np.broadcast_to(0.0, (n, n))
            self.return_distribution_ = Distribution(month.forecast, unread, returns)
            return self

    def net_return(w: cp.Variable) -> cp.Expression:
        trades = cp.abs(w - held)
        costs = month.linear_cost @ trades + month.impact @ cp.power(trades, 1.5)
        return month.forecast @ w - costs - month.borrow_fee @ cp.neg(w + index)

    model = MeanRisk(
        ObjectiveFunction.MAXIMIZE_UTILITY,
        RiskMeasure.VARIANCE,
        risk_aversion=float(month.risk_aversion) / 2,
        prior_estimator=Given(),
        min_weights=month.floor - index,
        max_weights=month.cap - index,
        budget=0.0,
        max_long=float(month.leverage) / 2 or None,
        left_inequality=np.vstack([month.rows, -month.rows]),
        right_inequality=np.r_[month.upper - centre, centre - month.lower],
        max_standard_deviation=float(month.risk),
        overwrite_expected_return=net_return,
        add_constraints=lambda w: cp.norm1(w - held) <= month.turnover,
    )
    return model.fit(returns).weights_ + index


def accounts(given: SimpleNamespace) -> np.ndarray:
    """The net returns of cvxportfolio's simulator, trading to the given weights.

    Its capital compounds and our AUM is fixed, so the volumes are made to grow with it.
    """
    months, n = given.weights.shape
    dates = pd.date_range("2000-01-01", periods=months + 2, freq=pd.Timedelta(days=365.24 / 12))

    def frame(values: np.ndarray) -> pd.DataFrame:
        padded = np.vstack([values[:1], values, values[-1:]]).astype(float)
        return pd.DataFrame(padded, dates, [f"s{number:05}" for number in range(n)])

    data = cvx.UserProvidedMarketData(
        frame(given.returns).assign(cash=0.0),
        frame(given.volumes * given.growth[:, None]),
        cash_key="cash",
        min_history=pd.Timedelta(0),
    )
    costs = [
        cvx.TransactionCost(frame(given.linear), 1.0, sigma=frame(given.volatility / 21**0.5)),
        cvx.HoldingCost(short_fees=100 * float(given.fee)),
    ]
    weights = frame(given.weights)
    policy = cvx.FixedWeights(weights.assign(cash=1 - weights.sum(axis=1)))
    simulator = cvx.MarketSimulator(market_data=data, costs=costs)
    return simulator.backtest(policy, dates[1], initial_value=float(given.aum)).returns.to_numpy()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    task, arrays = sys.argv[1], SimpleNamespace(**np.load(sys.argv[2]))
    if task == "accounts":
        print(json.dumps({"net": accounts(arrays).tolist()}))
    else:
        began = time.process_time()
        try:
            weights = (by_skfolio if task == "skfolio" else by_cvxportfolio)(arrays).tolist()
        except (cp.SolverError, cvx.errors.PortfolioOptimizationError):
            weights = None
        print(json.dumps({"seconds": time.process_time() - began, "weights": weights}))
