"""The summary's claims, the tables' marks, the guide and the terminal's one screen."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import aligned_frame

import cavb
from cavb.errors import CavbError
from cavb.models.registry import MODELS, default_model
from cavb.report.contents import EXHIBITS
from cavb.report.render.terminal import one_screen
from cavb.report.summary.answers import EXPLAINS, FORECASTS, SURVIVES
from cavb.report.summary.description import describe, to_check
from cavb.report.summary.glossary import methods_in
from cavb.report.summary.guide import how_to_read
from cavb.report.summary.leaders import leading
from cavb.report.summary.verdict import verdict
from cavb.report.tables.scores import study_tables
from cavb.report.words import interval

RNG = np.random.default_rng(1)
TRAITS = RNG.uniform(-1, 1, (72, 60, 3))
TRAITS[..., 1] = TRAITS[0, :, 1]
# The first trait earns a premium and changes every month, so trading on it is dear.
RETURNS = RNG.normal(0.02, 0.02, (72, 1)) + RNG.normal(0, 0.05, (72, 60))
RETURNS += RNG.normal(0.02, 0.03, (72, 1)) * TRAITS[..., 0]
FRAME = aligned_frame(TRAITS, RETURNS)
WINDOW = {"timing": "aligned", "train_months": 24, "test_months": 36}
LONG_SHORT = ["long_short", "buffered", "mean_variance", "chosen"]


class Broken:
    def predict(self, past):
        raise ValueError("no luck")


@pytest.fixture(scope="module")
def study(run):
    """Two models and two blends that are all but alike; only `ipca` has the trading rules."""
    blend = {
        "given": {"members": ["ipca", "c1"], "weights": [3, 1], "rules": False},
        "learned": {"members": ["ipca", "c1"], "weights": "learned", "rules": False},
    }
    model = {"ipca": {"rules": True}}
    return run(FRAME, models="ipca,ridge", model=model, blend=blend, cost_bps=90, **WINDOW)


@pytest.fixture(scope="module")
def crowded(run):
    """One model with plain skill, four forecasts of noise, and three models that fail."""
    rng = np.random.default_rng(2)
    traits, premium = rng.uniform(-1, 1, (192, 60, 3)), rng.normal(0.02, 0.03, (192, 1))
    frame = aligned_frame(traits, premium * traits[..., 0] + rng.normal(0, 0.05, (192, 60)))
    keys = frame.select("date", "id")
    tables = [
        keys.with_columns(model=pl.lit(f"noise-{n}"), forecast=rng.normal(0, 0.01, len(keys)))
        for n in range(4)
    ]
    models = ["ipca", *((f"broken-{n}", Broken()) for n in range(3))]
    window = WINDOW | {"test_months": 156}
    return run(frame, models=models, forecasts=pl.concat(tables), rules=False, cost_bps=0, **window)


def bold(table):
    return {
        (labels[0], " ".join(column).strip())
        for labels, cells in table.rows
        for column, cell in zip(table.columns, cells, strict=True)
        if cell.place
    }


@pytest.mark.slow
def test_the_highest_sharpe_ratio_is_the_highest_of_every_rule(study):
    ratios = study.metrics.unpivot([f"sharpe_{name}" for name in LONG_SHORT], index=["model", "k"])
    ratios = ratios.drop_nulls().sort("value")
    model, k, score, highest = ratios.row(-1)
    assert highest > study.metrics["sharpe_long_short"].max() + 0.1
    assert leading(study) == ((model, k), score.removeprefix("sharpe_"))
    found = verdict(study)
    assert list(found)[:3] == [EXPLAINS, FORECASTS, SURVIVES]
    assert f"of the {len(ratios)} long-short portfolios tried, {highest:.2f} (" in found[SURVIVES]
    assert re.match(r".*?The (banded|mean-variance|buffered).* of ipca", found[SURVIVES])


@pytest.mark.parametrize("bps", [0, 300])
def test_the_summary_gives_the_highest_sharpe_ratio_that_any_table_has(study, bps):
    dear = study.rescore(cost_bps=bps)
    highest = dear.economics.filter(pl.col("drawdown") < 0.9)["sharpe"].max()
    found = verdict(dear)
    assert f" {highest:.2f}" in found.get("Higher, but not ranked", found[SURVIVES])


def test_a_winner_that_could_be_luck_is_called_so(study):
    """A p-value of 0.02 passes alone, and not as the best of nine."""
    (model, _), portfolio = leading(study)
    own = (pl.col("model") == model) & (pl.col("score") == f"sharpe_{portfolio}")
    for p, words in {0.02: "^Nothing clearly.*luck of 9", 0.005: "allowing for 9 tries"}.items():
        planted = replace(study)
        p_values = pl.when(own).then(p).otherwise(0.5)
        vars(planted)["intervals"] = study.intervals.with_columns(p_value=p_values)
        assert re.search(words, verdict(planted)[SURVIVES])


def test_a_loss_is_no_answer_even_if_the_months_are_too_few_to_test():
    old = cavb.load(Path(__file__).parents[1] / "stored/format-1/study")
    assert old.intervals.is_empty() and old.metrics["sharpe_long_short"].max() < 0
    assert verdict(old)[SURVIVES].startswith("Nothing clearly does.")


@pytest.mark.slow
def test_a_lead_is_bold_only_if_the_tests_support_it(study, crowded):
    leads = study.comparisons.filter(score="predictive_r2_demeaned", model="ipca", rival="ridge")
    assert leads["low"][0] < 0 < leads["high"][0]
    for name in ("r2", "sharpe", "stricter_r2"):
        table = study_tables(study)[name]
        assert not bold(table) and "bold only if it is significantly above" in table.note
    assert ("ipca", "Long-short K=2") in bold(study_tables(crowded)["sharpe"])
    # It still surely leads the noise, but now it surely loses money.
    dear = crowded.rescore(cost_bps=200)
    assert dear.intervals.filter(model="ipca", score="sharpe_long_short")["high"][0] < 0
    assert not bold(study_tables(dear)["sharpe"])


def test_a_limit_near_zero_shows_which_side_it_is_on():
    assert interval("total_r2", {"low": 0.00003, "high": 0.01}) == "0.003 to 1.000"
    assert interval("sharpe", {"low": -0.0004, "high": 0.0}) == "-0.0004 to 0.0000"


def test_a_steadier_score_is_named_and_an_estimate_has_the_digits_of_its_interval(study):
    (first, value), (second, _), *_ = study.standings("predictive_r2_demeaned")
    traded = leading(study)[0], "buffered" if leading(study)[1] != "buffered" else "long_short"
    sure = (pl.col("model") == second[0]) & (pl.col("score") == "predictive_r2_demeaned")
    sure |= (pl.col("model") == traded[0][0]) & (pl.col("score") == f"sharpe_{traded[1]}")
    planted = replace(study)
    vars(planted)["intervals"] = study.intervals.with_columns(
        p_value=pl.when(sure).then(1e-4).otherwise(0.5), estimate=0.01, low=-1e-5, high=0.5
    )
    found = verdict(planted)
    assert f"{100 * value:.3f}% (95% interval -0.001 to 50.000)" in found[FORECASTS]
    assert f"though that of {second[0]}" in found[FORECASTS] and second[0] != first[0]
    assert re.search(r"though that of the [\w -]+ portfolio of ipca at K=2 is", found[SURVIVES])


@pytest.mark.slow
def test_a_rule_that_held_nothing_is_shown_and_explained(run, study):
    keys = FRAME.select("date", "id")
    tiny = keys.with_columns(model=pl.lit("tiny"), forecast=1e-6 * FRAME["c1"])
    idle = run(FRAME, forecasts=tiny, rules=True, val_months=0, **WINDOW)
    table = study_tables(idle)["rules"]
    rows = {labels[1]: [cell.text for cell in cells] for labels, cells in table.rows[-4:]}
    assert rows["banded (default)"] == rows["mean-variance"] == ["in cash"] * 2
    assert rows["buffered"][0] == f"{idle.metrics['sharpe_buffered'][-1]:.2f}"
    said = "The mean-variance and banded (default) portfolios of tiny held nothing"
    assert said in table.note and said in " ".join(one_screen(idle).split())
    assert "held nothing" not in study_tables(study)["rules"].note
    compared = " ".join(str(cavb.compare([idle, idle])).split())
    assert "in cash" in compared.split("Held nothing: In study 1: The banded")[0]


def test_check_gives_the_first_test_month_and_points_out_a_likely_cap(study):
    checked = cavb.check(FRAME, factors=2, val_months=12, **WINDOW)
    assert f"First test month\n  {study.months[0]:%Y-%m}," in checked.text
    assert cavb.check(FRAME.head(120), timing="aligned").checks["first_test_month"] is None
    frame = FRAME.with_columns(MarketCap=pl.col("c1").exp())
    assert "MarketCap is taken for a characteristic" in cavb.check(frame, timing="aligned").text
    assert "--cap-column" not in cavb.check(frame, timing="aligned", cap_column="MarketCap").text
    core = {"core": {"long_only": True, "benchmark": "cap"}}
    for settings in ({"portfolio": core}, {"weighting": "value"}):
        with pytest.raises(CavbError, match=r"\n.*--cap-column"):
            cavb.check(frame, factors=2, timing="aligned", **settings)


def test_each_model_and_blend_says_what_was_tuned(study, crowded):
    def tuned(study):
        return {labels[0]: labels[3] for labels, _ in EXHIBITS["models"].shown(study).rows}

    assert tuned(study) == {
        "ipca": "the buffered rule, the mean-variance rule",
        "ridge": "penalty",
        "given": "scale",
        "given-equal": "scale",
        "learned": "scale, weights",
        "learned-equal": "scale",
    }
    assert (tuned(crowded)["ipca"], tuned(crowded)["noise-0"]) == ("nothing", "nothing by cavb")


def test_the_guide_explains_what_the_study_has_and_no_more(study, crowded):
    guide = how_to_read(study)
    assert "number of factors" in guide["Terms"]["K"]
    shown = [labels[0] for labels, _ in EXHIBITS["portfolios"].shown(study, ("ipca", 2)).rows]
    assert list(guide["Portfolios and rules"]) == shown and "Buffered" in shown
    assert set(guide["Models"]) == set(study.metrics["model"])
    assert {"Ridge", "Blend"} <= guide["Methods"].keys() and "Autoencoder" not in guide["Methods"]
    assert not re.search("Buffered|Ridge", json.dumps(how_to_read(crowded)))
    summary = " ".join(verdict(study).values())
    assert summary.partition("K=2")[2].startswith(" (K is the number of factors)")
    assert summary.count("K is the number") == 1


def test_every_model_is_described_in_words_that_the_guide_explains():
    assert all(methods_in([default_model(name).description]) for name in MODELS)


def test_the_terminal_fits_one_screen_and_loses_no_failure(study, crowded, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    on_gpu = replace(study, manifest=study.manifest | {"devices": ["NVIDIA H100 80GB HBM3"]})
    assert "GPU NVIDIA H100" in one_screen(on_gpu) and "Networks" not in one_screen(study)
    for each in (study, on_gpu, crowded):
        lines = one_screen(each).splitlines()
        assert lines[0].startswith(EXPLAINS) and len(lines) <= 30 and max(map(len, lines)) <= 100
    text = " ".join(" ".join(lines).split())
    assert all(f"broken-{n}" in text for n in range(3)) and "ValueError: no luck" in text
    assert text.count("cavb cannot check") == 1 and "noise-0, noise-1, noise-2, noise-3" in text
    assert "Traceback" not in text and "Traceback" in str(crowded)
    monkeypatch.setenv("COLUMNS", "60")
    assert max(map(len, one_screen(study).splitlines()[:8])) <= 60


def test_only_routine_notes_are_kept_back_before_the_fits(run):
    blank = pl.int_range(pl.len()) % 50 == 0
    gaps = FRAME.with_columns(pl.when(~blank).then(pl.col("c0", "ret")))
    manifest = run(gaps, **WINDOW).manifest
    hidden = set(describe(manifest)) - set(to_check(manifest))
    assert sorted(note.split()[0] for note in hidden) == ["Filled", "No"]
    assert any("no risk-free rate" in line for line in to_check(manifest))
