"""What the report shows, and in what order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import entries, factor_counts, failed_diagnostics, failed_entries
from cavb.report.figures import attribution as attribution_figures
from cavb.report.figures import comparison, decay, learned, learners, trading, training
from cavb.report.figures.pricing import realised_against_predicted
from cavb.report.figures.side_by_side import side_by_side
from cavb.report.figures.style import Figure
from cavb.report.figures.subsamples import subsamples
from cavb.report.selection import LeftOut
from cavb.report.summary.exclusions import set_aside_note
from cavb.report.tables import (
    attribution,
    benchmarks,
    economics,
    named,
    pricing,
    records,
    spanning,
    uncertainty,
)
from cavb.report.tables.decay import decay_table
from cavb.report.tables.learners import learners_table
from cavb.report.tables.mandates import mandates
from cavb.report.tables.risk_test import risk_test
from cavb.report.tables.subsamples import all_entries, one_entry
from cavb.report.tables.table import Table
from cavb.report.words import at_k_words, entry_name, with_notes
from cavb.storage.tables import NO_K, Key


@dataclass(frozen=True)
class Exhibit:
    """A table or figure. `build` takes the study, and then a K or an entry if it is `per` one.

    A `diagnostic` is drawn from tables that an entry lacks if its diagnostics failed. One
    that needs a table of the `whole` test period names it: a subperiod may have none of its rows.
    One that has standard `errors` only when it is exported takes that keyword too.
    """

    name: str
    build: Callable[..., Table | Figure]
    per: Literal["study", "k", "entry"] = "entry"
    size: Literal["half", "wide", "folded"] = "half"
    diagnostic: bool = False
    whole: str = ""
    errors: bool = False

    def shown(self, study: Analysis, *choice: Any, **options: bool) -> Table | Figure:
        """What `build` gives. If that shows results which were set aside, it says so."""
        if self.whole and study.is_subperiod and getattr(study, self.whole).is_empty():
            self.shown(study.whole, *choice)  # It may have a reason that comes first.
            raise LeftOut(f"it was stored only for all test months, {study.whole.period}")
        try:
            built = self.build(study, *choice, **options)
        except LeftOut:
            if failed_entries(study).intersection(choice):
                raise LeftOut("this model has no scores, because a fit failed") from None
            if self.diagnostic and failed_diagnostics(study).keys() & set(choice):
                raise LeftOut("this model's diagnostics failed") from None
            raise
        built = _titled(built, *choice)
        if not any(self in SECTIONS[section] for section in _OF_SCORES):
            return built
        aside = [key for key in study.set_aside if self.per != "entry" or key in choice]
        if aside and isinstance(built, Table):
            built = built.unmarked()
        return with_notes(built, set_aside_note(aside))

    def versions(self, study: Analysis) -> Iterator[tuple[tuple[Any, ...], Table | Figure | str]]:
        """Each choice of K or entry, with what it shows or the reason why it is left out."""
        choices: dict[str, list[tuple[Any, ...]]] = {
            "study": [()],
            "k": [(k,) for k in factor_counts(study) or [NO_K]],
            "entry": [(key,) for key in entries(study)],
        }
        for choice in choices[self.per]:
            try:
                yield choice, self.shown(study, *choice)
            except LeftOut as reason:
                yield choice, str(reason)

    @property
    def slug(self) -> str:
        """Its name as a file, and in `Study.figure`."""
        return self.name.lower().replace("²", "2").replace(" ", "_").replace("-", "_")


def _titled(shown: Table | Figure, choice: Key | int = NO_K) -> Table | Figure:
    """With the entry or the K that it is for in its title, if that does not have it yet."""
    words = f", for {entry_name(choice)}" if isinstance(choice, tuple) else at_k_words(choice)
    is_named = words.removeprefix(", for ").strip() in shown.title
    return shown if is_named else replace(shown, title=shown.title + words)


def _intervals(name: str, score: str) -> Exhibit:
    return Exhibit(name, partial(comparison.intervals, score=score), "study")


_OF_SCORES = ("uncertainty", "economics", "robustness", "portfolios", "attribution", "pricing")
SECTIONS = {
    "uncertainty": [
        _intervals("Total R²", "total_r2"),
        _intervals("Predictive R²", "predictive_r2"),
        _intervals("Demeaned R²", "predictive_r2_demeaned"),
        _intervals("Long-short Sharpe", "sharpe_long_short"),
        Exhibit("Rivals", uncertainty.rivals, size="wide"),
        Exhibit("R² intervals", uncertainty.r2_intervals),
        Exhibit("Sharpe intervals", uncertainty.sharpe_intervals),
        Exhibit(
            "Spread across seeds",
            uncertainty.seed_spread,
            size="wide",
            diagnostic=True,
            whole="seeds",
        ),
    ],
    "economics": [
        Exhibit("Side by side", side_by_side, "study", "wide"),
        Exhibit("Survival", economics.survival, "k", "wide", errors=True),
        Exhibit("Long-short returns", comparison.long_short_returns, "k", "wide"),
        Exhibit("Portfolios", economics.portfolios, size="wide"),
        Exhibit("Benchmarks", benchmarks.one_entry, size="wide"),
        Exhibit("Returns", trading.returns),
        Exhibit("Costs", trading.costs),
        Exhibit("Return against AUM", attribution_figures.against_aum, size="wide"),
        Exhibit("Capacity", attribution.capacity, size="wide"),
        Exhibit("Deciles", trading.deciles),
        Exhibit("Rank correlations", trading.rank_correlations),
        Exhibit("Decay", decay.decay),
        Exhibit("Decay table", decay_table),
        Exhibit("Pricing errors", trading.pricing_errors, whole="pricing_errors"),
        Exhibit("Alphas", economics.alphas),
    ],
    "robustness": [
        Exhibit("Subsamples", subsamples, size="wide"),
        Exhibit("By period", partial(one_entry, by="period"), size="wide", errors=True),
        Exhibit("By size", partial(one_entry, by="size"), size="wide", errors=True),
        Exhibit("By sector", partial(one_entry, by="sector"), size="wide", errors=True),
        Exhibit("Models by period", partial(all_entries, by="period"), "k", "wide", errors=True),
        Exhibit("Models by size", partial(all_entries, by="size"), "k", "wide", errors=True),
    ],
    "portfolios": [
        Exhibit("Mandates", mandates, "study", "wide"),
        Exhibit("Named performance", named.performance, size="wide"),
        Exhibit("Named returns", trading.named_returns),
        Exhibit("Limits", named.limits),
    ],
    "attribution": [
        Exhibit("Return attribution", attribution.returns, size="wide"),
        Exhibit("Cumulative attribution", attribution_figures.cumulative, size="wide"),
        Exhibit("Risk attribution", attribution.risk, size="wide"),
        Exhibit("Risk over time", attribution_figures.risk, size="wide"),
        Exhibit("Risk test", risk_test, "study", "wide", whole="risk_test"),
        Exhibit("Leading bets", attribution.leading_bets, size="folded", whole="exposures"),
    ],
    "pricing": [
        Exhibit("Pricing tests", pricing.pricing_tests, "k", "wide"),
        Exhibit(
            "Realised against predicted", realised_against_predicted, size="wide", diagnostic=True
        ),
        Exhibit("Largest alphas", pricing.largest_alphas, size="folded", diagnostic=True),
        Exhibit("Spanning", spanning.spanning, "k", "wide"),
        Exhibit("Spanning alphas", spanning.spanning_alphas, size="wide", diagnostic=True),
        Exhibit("Observed alphas", spanning.observed_alphas, "k", "wide"),
        Exhibit("All alphas", pricing.all_alphas, "k", "wide"),
    ],
    "learned": [
        Exhibit("Learners", learners_table),
        Exhibit("Learner profits", learners.profits),
        Exhibit("Learner weights", learners.weights),
        Exhibit("Blend scale", learners.scale),
        Exhibit("Importance", learned.importance, diagnostic=True, whole="importance"),
        Exhibit("Forecast curves", learned.forecast_curves, diagnostic=True, whole="loadings"),
        Exhibit("Loadings", learned.loadings, size="wide", diagnostic=True, whole="loadings"),
        Exhibit("Factors", learned.factors, size="wide", diagnostic=True),
        Exhibit("Attention", learned.attention, diagnostic=True),
        Exhibit("Calibration", training.calibration, whole="calibration"),
        Exhibit("Heads", training.heads, diagnostic=True, whole="heads"),
        Exhibit("Discriminator", training.discriminator),
        Exhibit("Training curves", training.curves, size="wide"),
        Exhibit(
            "Importance table",
            records.importance,
            size="folded",
            diagnostic=True,
            whole="importance",
        ),
    ],
    "data": [
        Exhibit("Coverage", comparison.coverage, "study", "wide"),
        Exhibit("Rows", records.row_counts, "study"),
        Exhibit("Predictors", records.predictors, "study"),
        Exhibit("Largest gains", records.gains, "study", "folded"),
        Exhibit("Characteristics", records.characteristics, "study", "folded"),
    ],
    "settings": [
        Exhibit("Models", records.models, "study", "wide"),
        Exhibit("Choices", records.choices, size="folded"),
        Exhibit("Windows", records.windows, "study", "folded"),
    ],
}
EXHIBITS = {exhibit.slug: exhibit for section in SECTIONS.values() for exhibit in section}
