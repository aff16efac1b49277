"""Whether a blend's own weights beat equal ones."""

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.significance import SIZE
from cavb.report.entries import entries
from cavb.report.words import entry_name, p_clause, score_and_unit
from cavb.storage.tables import Key

_SCORES = {
    "predictive_r2_demeaned": "demeaned predictive R²",
    "sharpe_chosen": "default portfolio's Sharpe ratio after costs",
    "sharpe_long_short": "long-short deciles' Sharpe ratio after costs",
}


def against_equal_weights(study: Analysis) -> str:
    """A sentence for each blend that has an equal-weighted twin."""
    blends = study.manifest["blends"]
    found = (
        _compared(study, (name, k), (blends[name]["equal"], k))
        for name, k in entries(study)
        if name in blends and blends[name]["equal"]
    )
    return " ".join(filter(None, found))


def _compared(study: Analysis, key: Key, twin: Key) -> str:
    """On its forecasts, and on the first of its portfolios that both can be ranked on."""
    standings = {score: dict(study.standings(score)) for score in _SCORES}
    scores = [score for score, ranked in standings.items() if {key, twin} <= ranked.keys()][:2]
    clauses, clear = [], set()
    for score in scores:
        own, equal = (standings[score][each] for each in (key, twin))
        own_text, equal_text = (score_and_unit(score, value) for value in (own, equal))
        pair = {"model": key[0], "k": key[1], "rival": twin[0], "rival_k": twin[1]}
        p = next(iter(study.comparisons.filter(score=score, **pair)["p_value"]), None)
        test = "" if p is None else f" {p_clause(p)}"
        clauses.append(f"its {_SCORES[score]} is {own_text} against {equal_text}{test}")
        if p is not None and p <= SIZE / len(scores):  # Bonferroni's bound
            clear.add(own > equal)
    verdict = "cannot be told from"
    if len(clear) == 1:
        verdict = "beat" if clear.pop() else "lost to"
    elif clear:
        verdict = "both won and lost against"
    text = f"The weights of {entry_name(key)} {verdict} equal ones: {', and '.join(clauses)}."
    return text if clauses else ""
