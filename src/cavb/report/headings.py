"""The heading and the opening sentences of each of the report's sections."""

from typing import NamedTuple

from cavb.evaluation.analysis import Analysis
from cavb.report.cost_words import how_often
from cavb.report.entries import factor_counts


class Heading(NamedTuple):
    """`link` is its words in the page's top bar, if it is there."""

    title: str
    link: str
    lead: str


def headings(study: Analysis) -> dict[str, Heading]:
    """One for the scores, one for the guide, and one for each section in `contents.SECTIONS`."""
    settings = study.manifest["settings"]
    trades = how_often(settings.get("rebalance_months", 1)).capitalize()
    choice = "a model and K" if factor_counts(study) else "a model"
    validation = "The validation months serve to stop a model's training, and to tune it."
    return {
        "scores": Heading(
            "Scores",
            "Scores",
            "Total R² uses each month's own returns, and measures how well a model explains them. "
            "Predictive R² and the portfolios use only the past. Bold marks only what the tests "
            "support, so a column's highest score is often not bold. Nor is a result that is set "
            "aside, or a portfolio that lost its capital.",
        ),
        "uncertainty": Heading(
            "Which differences are real",
            "Uncertainty",
            "Each line is a 95% interval. A filled dot is in the model confidence set: allowing "
            "for how many models were tried, it cannot be told from the best. All models meet the "
            "same months, so two lines can overlap while the difference between them is sure.",
        ),
        "economics": Heading(
            "What the forecasts were worth",
            "Economics",
            f"{trades} the long-only portfolio buys the top decile of forecasts, and the "
            "long-short one also sells the bottom, a dollar each side. The others set their own "
            f"weights. Choose {choice} at the top of the page.",
        ),
        "robustness": Heading(
            "Where and when it worked",
            "Robustness",
            "The same forecasts, scored in parts of the sample. Nothing is refitted. A result that "
            "holds in one period only, or only among small stocks, is less likely to pay.",
        ),
        "portfolios": Heading(
            "Named portfolios",
            "Portfolios",
            "Each trades the chosen model's forecasts for the best return after costs within its "
            "limits.",
        ),
        "attribution": Heading(
            "Where return and risk came from",
            "",
            "Each month's return, and the risk that was forecast for it, are split among the risk "
            "model's factors. Where a portfolio has a benchmark, the split is of what it held "
            "beyond that.",
        ),
        "pricing": Heading(
            "Do the factors price assets?",
            "Pricing",
            "An alpha is the part of an asset's mean return that its betas on the factors do not "
            "explain. A good factor model leaves none, in the characteristics' managed portfolios "
            "or in other models' factors. A test that does not reject may only lack the months.",
        ),
        "learned": Heading(
            "What was learned",
            "Learned",
            "These describe the chosen model's fits. They show what it relies on, and not what "
            "causes returns.",
        ),
        "data": Heading(
            "Data checks",
            "Data",
            "No check can see accounting data that were used before they were published.",
        ),
        "settings": Heading("Settings", "Settings", validation if settings["val_months"] else ""),
        "guide": Heading("How to read this", "Guide", ""),
    }
