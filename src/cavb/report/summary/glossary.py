"""The methods that models name in their descriptions, in plain words."""

import re
from collections.abc import Iterable

# A term, the pattern that finds it in a description, and its meaning.
_METHODS = (
    (
        "Factor model",
        r"loadings|factors|principal comp",
        "It writes a stock's return as its loadings (betas) times the month's factors. Its "
        "forecast is usually the loadings times the factors' premium, which is their past mean.",
    ),
    (
        "Principal components",
        r"principal comp",
        "The few combinations of returns that account for most of their variation. Principal "
        "component analysis (PCA) finds them.",
    ),
    (
        "Neural network",
        r"network|autoencoder",
        "A flexible function, fitted by many small steps, that can learn curves and interactions.",
    ),
    (
        "Autoencoder",
        r"autoencoder",
        "A network that squeezes a month's returns into a few factors, and rebuilds them from "
        "those. A variational autoencoder (VAE) gives the factors a distribution.",
    ),
    (
        "Quantile",
        r"quantile",
        "The return that a stock falls below with a given chance, such as 10%. A network has one "
        "output, or head, for each such chance.",
    ),
    (
        "Discount factor",
        r"discount factor",
        "A stochastic discount factor (SDF) is one series with which every stock's expected return "
        "follows from a covariance. Finding it amounts to finding the portfolio with the highest "
        "Sharpe ratio.",
    ),
    (
        "Adversary",
        r"adversar",
        "A second network, trained to find the first one's errors so that it must mend them.",
    ),
    (
        "Attention",
        r"attention",
        "Weights that a network puts on a stock's characteristics. If sparse, most are zero.",
    ),
    (
        "Pooled",
        r"pooled",
        "One regression for all stocks and months together. Ordinary least squares (OLS) is the "
        "usual kind, with no penalty.",
    ),
    (
        "Ridge",
        r"ridge",
        "A regression with a penalty that shrinks its slopes towards zero, so that it fits less "
        "noise.",
    ),
    (
        "Random features",
        r"random nonlinear",
        "Many fixed, random functions of the characteristics, with which a linear method can fit "
        "curves.",
    ),
    (
        "Boosted trees",
        r"\btrees\b",
        "A gradient-boosting machine (GBM) adds up many small decision trees, each fitted to the "
        "errors of those before.",
    ),
    (
        "Blend",
        r"\bblend\b",
        "A weighted average of several forecasts, its learners. It is scaled by the skill that it "
        "showed in earlier months.",
    ),
)


def methods_in(descriptions: Iterable[str]) -> dict[str, str]:
    """The meaning of each method that some description names."""
    text = " ".join(descriptions)
    return {term: meaning for term, pattern, meaning in _METHODS if re.search(pattern, text, re.I)}
