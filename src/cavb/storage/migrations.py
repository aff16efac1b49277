"""From the manifests of earlier formats to today's. The files themselves are never rewritten."""

from typing import Any

# Later studies list their own tables, among their checksums.
FORMAT_1_TABLES = (
    "metrics.csv",
    "forecasts.parquet",
    "weights.parquet",
    "portfolios.csv",
    "backtests.parquet",
    "deciles.parquet",
    "losses.parquet",
    "rank_correlations.csv",
    "pricing_errors.csv",
    "seeds.csv",
    "importance.csv",
    "attention.csv",
    "loadings.csv",
    "factors.csv",
    "calibration.csv",
    "heads.csv",
    "curves.parquet",
    "fits.csv",
    "tuning.csv",
    "observed_factors.csv",
)
_FORMAT_1_CAVEATS = {
    "GAN": "with K > 1 is our extension of a one-factor model",
    "AGDL": "is our reconstruction from a short description",
}


def migrated_study(manifest: dict[str, Any]) -> dict[str, Any]:
    """Before format 3, the default portfolio was whichever rule did best in validation."""
    before = {"default_rule": "the best in validation", "blends": {}, "failed_rules": []}
    return before | _with_models(manifest)


def _with_models(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named each model's class in `kinds`, where format 2 has what it says of itself."""
    if manifest["format_version"] > 1:
        return manifest
    one_factor = max(manifest["settings"]["factors"]) == 1
    models = {
        name: {
            "description": "",
            "caveat": "" if kind == "GAN" and one_factor else _FORMAT_1_CAVEATS.get(kind, ""),
            "is_random": kind != "IPCA",
            "is_users": False,
        }
        for name, kind in manifest["kinds"].items()
    }
    return manifest | {"models": models, "failed_diagnostics": []}


def migrated_model(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 called the pipeline's settings `usage`, and held only factor models."""
    if manifest["format_version"] > 1:
        return manifest
    record = manifest["model"] | {"pipeline": manifest["model"]["usage"]}
    return manifest | {"model": record, "risk_model": None}
