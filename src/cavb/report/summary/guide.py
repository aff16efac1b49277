"""How to read a report: its terms, scores, portfolios and models, as far as the study has them."""

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import entries, factor_counts, has_banded_default, portfolio_names
from cavb.report.summary.description import model_descriptions
from cavb.report.summary.glossary import methods_in

_K = (
    "The number of factors in a model. A factor is a source of returns that stocks share, such as "
    "the market, and a stock's loading is how far it moves with that factor. A model is fitted "
    "anew at each K. More factors nearly always raise total R², but need not forecast better."
)
_TERMS = {
    "Out of sample": "Each window fits a model on its training months, makes any choices on the "
    "validation months that follow, and is scored on the test months after those. Then the window "
    "rolls forward. Every score is from test months.",
    "Characteristic": "Something known of a stock before the month begins, such as its size or its "
    "past return. Models see its rank among that month's stocks.",
    "Interval and p": "A 95% interval holds the true values that the test months leave plausible. "
    "p is the chance of so large a result if the true value were zero, and 0.05 or less is called "
    "significant. The best of many tries is partly luck, so the summary asks more of it.",
    "Costs": "A basis point (bp) is 0.01%, so at 30 bps a trade of $100 costs 30 cents. Gross is "
    "before costs, and net is after them.",
    "Weights": "An equal-weighted portfolio holds the same amount of each stock. A value-weighted "
    "one holds each by its market capitalisation (cap). Microcaps are the smallest stocks.",
}
_AUM = (
    "Assets under management: the size of the fund. A larger fund's trades move prices further "
    "against it, which is market impact."
)
# By the column of metrics.csv that a study must have values in.
_SCORES = {
    "total_r2": (
        "Total R²",
        "The share of stocks' squared returns that a model explains, once it is told that month's "
        "factors. It measures how stocks move together, and cannot be traded.",
    ),
    "total_r2_cross_fitted": (
        "Cross-fitted R²",
        "Total R² with the factors estimated from the other half of the stocks, so that no stock "
        "helps to explain itself.",
    ),
    "predictive_r2": (
        "Predictive R²",
        "The share of squared returns that is forecast from the past alone. Below zero is worse "
        "than forecasting zero. On real stocks 0.5% is good, and much of it can come from guessing "
        "the market's mean.",
    ),
    "predictive_r2_demeaned": (
        "Demeaned predictive R²",
        "Predictive R² after each month's mean is taken from both forecasts and returns. What is "
        "left is skill at telling which stocks will do better.",
    ),
    "predictive_r2_managed": (
        "Managed portfolios",
        "One portfolio for each characteristic, which weights stocks by it. Much of single stocks' "
        "noise cancels in them, so their R² are on another scale than those on stocks.",
    ),
    "rank_correlation": (
        "Rank correlation",
        "How well the order of a month's forecasts matches the order of its returns, from -1 to 1. "
        "On real stocks 0.05 is good.",
    ),
    "sharpe_long_short": (
        "Sharpe ratio",
        "The mean return above the risk-free rate, over its volatility, for a year. The stock "
        "market's has been about 0.4 in the long run.",
    ),
    "turnover_long_short": (
        "Turnover, break-even and drawdown",
        "Turnover is the dollars bought plus sold in a month, for a dollar of capital. The "
        "break-even cost would take the whole profit. Drawdown is the deepest fall from a peak.",
    ),
    "information_ratio_long_only": (
        "Information ratio",
        "The active return, which is a portfolio's less its benchmark's, over the tracking error, "
        "which is the volatility of that difference.",
    ),
}
_ALPHA = (
    "The mean return that a regression on the factor file's factors leaves unexplained. Its t is "
    "significant beyond ±1.96."
)
_PORTFOLIOS = {
    "long_only": "Buys the top decile: the tenth of stocks with the highest forecasts. It earns "
    "the market's return too, so it is judged against holding every stock.",
    "long_short": "The deciles: buys a dollar of the top tenth, and sells short a dollar of the "
    "bottom tenth. It trades whenever the ranking changes, whatever that costs.",
    "buffered": "The deciles, but a stock is kept until it has fallen well away from its decile, "
    "which saves trades. The width of that buffer is the rule's strength.",
    "mean_variance": "Each month an optimiser weighs the forecasts against risk and the cost of "
    "trading, with as much long as short. The weight on costs is the rule's strength.",
    "chosen": "Weights follow the forecasts, with as much long as short and part of the factor "
    "risk hedged. A stock is traded only when its forecast has moved out of a band that is about "
    "as wide as the cost. The rule is never tuned, and cavb predict trades by it.",
    "delayed": "The deciles of the month before's forecasts. It shows how much of the profit "
    "depends on trading at once.",
    "tangency": "The mix of stocks that the model expects to have the highest Sharpe ratio before "
    "costs. It may hold the market too, so it is not ranked with the long-short portfolios.",
}
_CHOSEN_OF_OLD = "Whichever rule did best on each window's validation months, or else the deciles."
_NAMED = "A portfolio that you named. It seeks the best return after costs within your limits, {}."


def how_to_read(study: Analysis) -> dict[str, dict[str, str]]:
    """Under each heading, the terms and what they mean."""
    metrics, models = study.metrics, model_descriptions(study)
    scores = dict(
        each for name, each in _SCORES.items() if name in metrics and metrics[name].count()
    )
    parts = {
        "Terms": ({"K": _K} if factor_counts(study) else {})
        | _TERMS
        | ({"AUM": _AUM} if len(study.aum_curves) else {}),
        "Scores": scores | ({"Alpha": _ALPHA} if len(study.observed_factors) else {}),
        "Portfolios and rules": _portfolios(study),
        "Models": models,
        "Methods": methods_in(models.values()),
    }
    return {heading: terms for heading, terms in parts.items() if terms}


def _portfolios(study: Analysis) -> dict[str, str]:
    texts = _PORTFOLIOS | ({} if has_banded_default(study) else {"chosen": _CHOSEN_OF_OLD})
    for name, own in study.manifest["settings"].get("portfolio", {}).items():
        how = "and is judged against its benchmark" if own["benchmark"] else "with no benchmark"
        texts[name] = _NAMED.format(how)
    held = set(study.portfolios.select("model", "k", "portfolio").unique().rows())
    names = {key: portfolio_names(study, key) for key in entries(study)}
    return {
        names[key][portfolio]: text
        for portfolio, text in texts.items()
        for key in names
        if (*key, portfolio) in held
    }
