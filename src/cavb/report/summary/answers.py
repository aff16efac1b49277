"""The answers to three questions: what explains returns, forecasts them, and survives costs."""

from typing import NamedTuple

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.significance import DIGITS, SIZE
from cavb.report.entries import portfolio_in_words
from cavb.report.summary.leaders import (
    best_portfolios,
    is_surely_ahead,
    is_surely_positive,
    long_short_portfolios,
    row_of,
    tries,
)
from cavb.report.words import R2_NAMES, entry_name, interval, p_clause, score_and_unit, score_text
from cavb.storage.tables import TRUTH, Key

EXPLAINS, FORECASTS, SURVIVES = (
    "What explains returns",
    "What forecasts them",
    "What survives costs",
)


class Answer(NamedTuple):
    """One answer in two lengths. The full one adds the rivals' scores and the tests."""

    brief: str
    full: str


_NOTHING = "Nothing clearly does."
_ONLY_AHEAD = ", but beating a rival is not beating zero"
_NONE_LEFT = Answer(*["No result is left to rank."] * 2)


def answers(study: Analysis) -> dict[str, Answer]:
    """By the question. There are none if every model failed."""
    found = {
        EXPLAINS: _on_r2(study, "total_r2", "total R² on stocks"),
        FORECASTS: _on_r2(study, "predictive_r2_demeaned", "demeaned predictive R²"),
        SURVIVES: _on_trading(study),
    }
    if not any(found.values()):
        return {}
    lacking = {
        EXPLAINS: "Not tested, as that takes the scores of a factor model.",
        FORECASTS: "Not tested, as no forecast is in the units of a return.",
        SURVIVES: "Not tested, as no long-short portfolio was traded in enough months.",
    }
    return {
        question: answer or Answer(*[lacking[question]] * 2) for question, answer in found.items()
    }


def _on_r2(study: Analysis, score: str, what: str) -> Answer | None:
    ranked, tried = study.standings(score), tries(study, score)
    if not ranked:
        return _NONE_LEFT if tried else None
    leader, value = ranked[0]
    claim = f"the highest {what}," if len(ranked) > 1 else f"a {what} of"
    text = f"{entry_name(leader)} has {claim} {_estimate(study, score, leader, value)}"
    if len(ranked) < tried:
        text = f"Of those not set aside, {text}"
    # Any factor model explains something, so total R² is not held against zero.
    text = f"{text}." if score == "total_r2" else _against_zero(study, score, leader, tried, text)
    return _beside_rivals(study, score, text)


def _on_trading(study: Analysis) -> Answer | None:
    ranked = best_portfolios(study)
    tried = tries(study, *(f"sharpe_{name}" for name in long_short_portfolios(study)))
    if not ranked:
        return _NONE_LEFT if tried else None
    leader, portfolio, value = ranked[0]
    score, claim = f"sharpe_{portfolio}", "a Sharpe ratio after costs of"
    if tried > 1:
        among = "tried" if len(ranked) == tried else f"that can be ranked ({tried} were tried)"
        claim = (
            f"the highest Sharpe ratio after costs of the {len(ranked)} long-short portfolios "
            f"{among},"
            if len(ranked) > 1
            else f"the only Sharpe ratio after costs {among},"
        )
    text = (
        f"The {portfolio_in_words(study, leader, portfolio)} of {entry_name(leader)} has {claim} "
        f"{_estimate(study, score, leader, value)}"
    )
    return _beside_rivals(study, score, _against_zero(study, score, leader, tried, text))


def _beside_rivals(study: Analysis, score: str, text: str) -> Answer:
    """A leader may be surely ahead of its rivals, and yet not surely above zero."""
    is_doubted = text.startswith(_NOTHING)
    lead, field = _lead(study, score, is_doubted), _field(study, score, is_doubted)
    full = text, lead.full, field, _truth(study, score)
    return Answer(f"{text} {lead.brief}".strip(), " ".join(filter(None, full)))


def _truth(study: Analysis, score: str) -> str:
    own = study.metrics.filter(model=TRUTH)[score].drop_nulls()
    return "".join(f"The true model, unranked, has {score_and_unit(score, each)}." for each in own)


def _estimate(study: Analysis, score: str, key: Key, value: float) -> str:
    own = row_of(study.intervals, key, score=score)
    text = score_and_unit(score, value, own)
    if own.get("low") is not None:
        return f"{text} (95% interval {interval(score, own)})"
    if own.get("p_value") is not None:
        return f"{text} (the months cannot tell its true size)"
    return text


def _against_zero(study: Analysis, score: str, key: Key, tried: int, text: str) -> str:
    """The `text` as sentences that also say whether the score is more than luck."""
    own = row_of(study.intervals, key, score=score)
    if own.get("p_value") is None:
        return f"{_NOTHING} {text}." if row_of(study.metrics, key)[score] <= 0 else f"{text}."
    if is_surely_positive(study, score, key, tried):
        return f"{text}, which is above zero{f' even allowing for {tried} tries' * (tried > 1)}."
    if own["p_value"] > SIZE:
        doubt = "cannot be told from zero"
    elif own["estimate"] < 0:
        doubt = "is below zero"
    else:
        doubt = f"could be the luck of {tried} tries"
    # A lower score that is steadier may pass where the highest does not.
    portfolios = [f"sharpe_{name}" for name in long_short_portfolios(study)]
    scores = [score] if score in R2_NAMES else portfolios
    ranked = {(*key, each) for each in scores for key, _ in study.standings(each)}
    tests = study.intervals.select("model", "k", "score", "estimate", "p_value").drop_nulls()
    for model, k, each, estimate, p in tests.sort("p_value", maintain_order=True).rows():
        if (model, k, each) in ranked and estimate > 0 and p * tried <= SIZE:
            name = entry_name((model, k))
            if each not in R2_NAMES:
                portfolio = portfolio_in_words(study, (model, k), each.removeprefix("sharpe_"))
                name = f"the {portfolio} of {name}"
            other = f"that of {name} is lower but steadier, and surely above zero"
            return f"{text}, which {doubt}, though {other}."
    return f"{_NOTHING} {text}, which {doubt}."


def _lead(study: Analysis, score: str, is_doubted: bool) -> Answer:
    (leader, value), *others = study.standings(score)
    if not others:
        return Answer("", "")
    # The same model with one more factor is a less telling rival than another model.
    rival, second = next((each for each in others if each[0][0] != leader[0]), others[0])
    name, subject = entry_name(rival), "It" if score in R2_NAMES else "Traded alike, it"
    if round(value - second, DIGITS) == 0:
        return Answer(*[f"{subject} ties with {name}."] * 2)
    lead = score_text(score, value - second)
    text = f"{subject} leads {name} by {'under 0.01' if lead == '0.00' else lead}"
    text += " points" * (score in R2_NAMES)
    found = row_of(study.comparisons, leader, rival=rival[0], rival_k=rival[1], score=score)
    if (p := found.get("p_value")) is None:
        return Answer("", f"{text}.")
    is_sure = is_surely_ahead(study, score, leader, [rival])
    if is_sure or p > SIZE:
        test = f"{'significant' if is_sure else 'not significant'} {p_clause(p)}"
    else:
        test = f"significant alone {p_clause(p)}, but not once the number tried is allowed for"
    alike = "" if score in R2_NAMES else ", traded alike,"
    brief = f"Its lead over {name}{alike} {'is significant' if is_sure else 'could be luck'}"
    end = f"{_ONLY_AHEAD}." if is_sure and is_doubted else "."
    return Answer(brief + end, f"{text}, which is {test}{end}")


def _field(study: Analysis, score: str, is_doubted: bool) -> str:
    field = study.confidence_sets.filter(score=score)
    if len(field) <= 2:
        return ""
    kept, by = field.filter("included"), "" if score in R2_NAMES else " by mean return"
    among = f"the {len(field)} {'ranked' if score in R2_NAMES else 'decile portfolios ranked'}"
    if len(kept) == len(field):
        return f"None of {among} is clearly worse than the best{by}."
    if len(kept) > 1:
        return f"Of {among}, {len(kept)} could be the best{by}."
    name = entry_name(kept.row(0)[:2])
    if is_doubted:
        return f"Whether or not {name} has skill, the rest of {among} do clearly worse{by}."
    return f"Of {among}, {name} is the clear best{by}."
