"""What kind of thing each entry of a study is. An entry is one model at one K, if it has a K."""

import json
from typing import Literal

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.words import PORTFOLIO_NAMES, has_no_k
from cavb.storage.tables import NO_K, RULES, Key


def entries(study: Analysis) -> list[Key]:
    return study.metrics.select("model", "k").rows()


def best_first(study: Analysis) -> list[Key]:
    """By total R², then those that have none by their forecasts, then those that cannot win."""
    scores = "total_r2", "predictive_r2_demeaned", "sharpe_long_short"
    ranked = [key for score in scores for key, _ in study.standings(score)]
    failed = failed_entries(study)
    return list(dict.fromkeys([*ranked, *sorted(entries(study), key=failed.__contains__)]))


def factor_counts(study: Analysis) -> list[int]:
    """Each K that some model was fitted at, from the smallest. There may be none."""
    return sorted({key[1] for key in entries(study) if not has_no_k(key)})


def k_beside(study: Analysis, key: Key) -> int:
    """The K at which to show the others beside this entry: its own, or else the largest."""
    return max(factor_counts(study), default=NO_K) if has_no_k(key) else key[1]


def failed_entries(study: Analysis) -> set[Key]:
    """Those that have no scores, because every seed failed in some window."""
    failed = study.failed.join(study.rank_correlations, ["model", "k"], "anti")
    return set(failed.select("model", "k").rows())


def failed_diagnostics(study: Analysis) -> dict[Key, str]:
    """Those that have scores but no diagnostics, with the cause."""
    failed = study.manifest["failed_diagnostics"]
    return {(each["model"], each["k"]): each["failure"] for each in failed}


def factor_models(study: Analysis) -> set[str]:
    """The fitted models that have factors, and so a premium. They need not have a K."""
    explaining = study.metrics.filter((pl.col("k") > 0) | pl.col("total_r2").is_not_null())
    return set(explaining["model"]) & set(study.manifest["models"])


def premium_use(study: Analysis, model: str) -> Literal["whole", "part", "none"]:
    """How much of a fitted model's forecast is its factors' premium, β'λ."""
    if model not in factor_models(study) or study.manifest["models"][model].get("own_predict"):
        return "none"
    return "part" if model in study.learners["model"] else "whole"


def is_random(study: Analysis, model: str) -> bool:
    """Whether it was fitted from a seed. A table of forecasts was not fitted at all."""
    return model in study.manifest["models"] and study.manifest["models"][model]["is_random"]


def tuned_settings(study: Analysis, model: str) -> list[str]:
    """Those chosen on validation months, from a user's grid or by the model's own fit."""
    grid = study.manifest["settings"]["tune"].get(model, [])
    own = study.tuning.filter(model=model, part="fit").drop_nulls("score")["settings"]
    trials = [*grid, *map(json.loads, own.unique(maintain_order=True))]
    return list(
        dict.fromkeys([*(name for trial in trials for name in trial), *_blended(study, model)])
    )


def all_tuned(study: Analysis, model: str) -> list[str]:
    """All that was chosen on months that it did not train on: for the model, and for its rules."""
    found = tuned_settings(study, model)
    if study.curves.filter(model=model)["validation"].count():
        found.append("when to stop training")
    rules = study.tuning.filter(model=model, part="portfolio")["settings"].unique()
    kinds = {json.loads(each)["rule"] for each in rules}
    return found + [f"the {PORTFOLIO_NAMES[kind].lower()} rule" for kind in RULES if kind in kinds]


def _blended(study: Analysis, model: str) -> list[str]:
    """What a blend learns. Weights that never move were equal or given."""
    months = study.learners.filter(model=model).drop_nulls("weight")
    if months.is_empty():
        return []
    moves = months.group_by("k", "learner").agg(pl.col("weight").round(6).n_unique() > 1)
    return ["scale", "weights"] if moves["weight"].any() else ["scale"]


def entries_with_rules(study: Analysis) -> list[Key]:
    """Those that were traded by the rules, whether or not a rule held anything."""
    ruled = set(study.portfolios.filter(portfolio="chosen")["model", "k"].rows())
    return [key for key in entries(study) if key in ruled]


def empty_portfolios(study: Analysis) -> list[tuple[str, int, str]]:
    """The model, K and name of each rule or named portfolio that never held a stock."""
    names = [*RULES, *study.manifest["settings"].get("portfolio", ())]
    months = study.portfolios.filter(pl.col("portfolio").is_in(names))
    in_cash = ((pl.col("gross") == 0) & (pl.col("turnover") == 0)).all(ignore_nulls=False)
    found = months.group_by("model", "k", "portfolio", maintain_order=True).agg(empty=in_cash)
    return found.filter("empty").drop("empty").rows()


def windows_with_tuned_rules(study: Analysis, key: Key) -> int:
    return study.tuning.filter(model=key[0], k=key[1], part="portfolio")["window"].n_unique()


def has_banded_default(study: Analysis) -> bool:
    return bool(study.manifest["default_rule"] == "banded")


def portfolio_names(study: Analysis, key: Key) -> dict[str, str]:
    """What this entry's portfolios are called, so that no name claims what was not done."""
    names = dict(PORTFOLIO_NAMES)
    if has_banded_default(study):
        names["chosen"] = "Banded (default)"
    elif not windows_with_tuned_rules(study, key):
        names["chosen"] = "Default rule"
    if key[0] not in factor_models(study):
        names["tangency"] = "Tangency"
    return names | {name: name for name in study.manifest["settings"].get("portfolio", ())}


def portfolio_in_words(study: Analysis, key: Key, portfolio: str) -> str:
    """What a portfolio is called in a sentence, after "the"."""
    if portfolio in study.manifest["settings"].get("portfolio", ()):
        return f"portfolio {portfolio}"
    own = {"long_short": "long-short decile", "delayed": "month-late decile"}
    if portfolio == "chosen":
        return "banded (default) portfolio" if has_banded_default(study) else "default portfolio"
    return f"{own.get(portfolio) or portfolio_names(study, key)[portfolio].lower()} portfolio"
