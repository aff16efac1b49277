from dataclasses import fields

import numpy as np
import pytest
import typer
from support import small_simulation

import cavb
from cavb.cli.app import app
from cavb.errors import SettingsError
from cavb.models import PAPER_MODELS
from cavb.settings.data import DataSettings
from cavb.settings.study import SharedSettings, StudySettings
from cavb.study.plan import make_plan
from cavb.study.schedule import default_window


@pytest.mark.parametrize(
    "factors", ["1-3", "3,1,2,2", range(1, 4), np.arange(1, 4), [1, 2, 3]], ids=str
)
def test_ways_to_ask_for_factors(factors):
    assert list(make_plan({"models": "IPCA", "factors": factors}).specs) == [
        ("ipca", k) for k in (1, 2, 3)
    ]


def test_paper_means_the_papers_models():
    assert [name for name, _ in make_plan({"models": "paper"}).specs] == list(PAPER_MODELS)


def test_a_file_sets_models_and_options_win_over_it(tmp_path):
    (tmp_path / "study.toml").write_text(
        """
        models = ["ipca", "cae", "deep"]
        seeds = 3
        cost_bps = 10
        [model.all]
        patience = 2
        [model.deep]
        base = "cae"
        hidden = [64, 8]
        patience = 5
        seeds = 7
        """
    )
    plan = make_plan({"seeds": 2, "model": {"deep": {"l1": 0}}}, tmp_path / "study.toml")
    assert (plan.specs["cae", 5].pipeline.seeds, plan.study.cost_bps) == (2, 10)
    assert plan.specs["deep", 5].pipeline.seeds == 2
    cae, deep = plan.specs["cae", 5].model, plan.specs["deep", 5].model
    assert (cae.hidden, cae.patience) == ((32,), 2)
    assert (deep.hidden, deep.patience, deep.l1) == ((64, 8), 5, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"train_month": 5}, "Did you mean 'train_months'"),
        ({"factors": "6-1"}, "5, 1-6 or 1,3,5"),
        ({"factors": 0}, "1 to 50"),
        ({"seeds": "many"}, "seeds = 'many'"),
        ({"cost_bps": float("nan")}, "cost_bps cannot be nan"),
        ({"timing": "lagged"}, "Choose from: lag, aligned"),
        ({"start": "March 2005"}, "YYYY-MM"),
        ({"models": ""}, "No model was chosen"),
        ({"model": "cae"}, "use `models`"),
        ({"model": {"cavb": {"patiense": 3}}}, "Did you mean 'patience'"),
        ({"model": {"all": {"patiense": 3}}}, "Did you mean 'patience'"),
        ({"model": {"cvae": {}}}, "not a known model"),
        ({"model": {"../up": {"base": "cae"}}}, "cannot name a model"),
    ],
    ids=str,
)
def test_mistakes_are_named(options, words):
    with pytest.raises(SettingsError, match=words):
        make_plan(options)


def test_every_setting_is_an_option_of_each_command_that_takes_it():
    commands = typer.main.get_command(app).commands
    for kind in (DataSettings, StudySettings, SharedSettings):
        for setting in fields(kind):
            assert "run" in setting.metadata["commands"] or setting.name == "portfolio"
            for name in setting.metadata["commands"]:
                assert setting.name in {
                    each.name for each in commands[name.replace("_", "-")].params
                }


@pytest.mark.parametrize(
    ("months", "given", "window"),
    [
        (276, {}, (108, 60)),
        (60, {}, (24, 12)),
        (360, {}, (144, 72)),
        (361, {}, (240, 120)),
        (276, {"val_months": 24}, (240, 24)),
        (200, {"val_months": 24}, (84, 24)),
        (200, {"train_months": 240}, (240, 120)),
        (20, {}, (240, 120)),
    ],
)
def test_a_short_panel_gets_a_shorter_window_unless_one_was_given(months, given, window):
    plan = make_plan(given)
    chosen = default_window(months, plan.study, plan.given)
    assert (chosen.train_months, chosen.val_months) == window


def test_the_window_that_was_chosen_is_printed(capsys):
    study = cavb.run(small_simulation(), models="ipca")
    assert "--train-months 29 --val-months 14" in capsys.readouterr().out
    assert study.manifest["settings"]["train_months"] == 29


def test_one_option_sets_refit_for_every_model():
    def refits(**options):
        plan = make_plan({"models": "ipca,cavb-plus,ridge"} | options)
        return [spec.model.refit for spec in plan.specs.values()]

    assert refits() == [False, True, True]
    assert (refits(refit=True), refits(refit=False)) == ([True] * 3, [False] * 3)
