"""What a study exports for a paper."""

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.contents import EXHIBITS
from cavb.report.summary.fairness import unlike_treatment
from cavb.report.tables.scores import study_tables
from cavb.report.tables.table import Table
from cavb.report.words import with_notes

# The attributes of a study that are written in full precision.
FRAMES = (
    *("metrics", "intervals", "comparisons", "confidence_sets", "seeds", "economics", "portfolios"),
    *("deciles", "rank_correlations", "alphas", "pricing_errors", "importance", "attention"),
    *("loadings", "factors", "calibration", "heads", "tuning", "failed", "decay", "learners"),
    *("benchmarks", "costs", "limits", "attribution", "risk_attribution", "portfolio_risk"),
    *("exposures", "capacity", "aum_curves", "risk_test"),
    *("asset_alphas", "pricing_tests", "spanning", "spanning_alphas", "factor_portfolios"),
    *("by_period", "by_size", "by_sector"),
)


def exported_frames(study: Analysis) -> dict[str, pl.DataFrame]:
    return {name: getattr(study, name) for name in FRAMES}


def exported_tables(study: Analysis) -> dict[str, Table | list[Table]]:
    headline = study_tables(study)
    # An exported table is read without the summary, which otherwise says this.
    headline["r2"] = with_notes(headline["r2"], *unlike_treatment(study))
    return headline | {
        name: [shown for _, shown in exhibit.versions(study) if isinstance(shown, Table)]
        for name, exhibit in EXHIBITS.items()
    }
