import numpy as np
import pytest

from cavb.errors import SettingsError
from cavb.models import PAPER_MODELS
from cavb.study.plan import make_plan


@pytest.mark.parametrize(
    "factors", ["1-3", "3,1,2,2", range(1, 4), np.arange(1, 4), [1, 2, 3]], ids=str
)
def test_ways_to_ask_for_factors(factors):
    assert list(make_plan({"models": "IPCA", "factors": factors}).contenders) == [
        ("ipca", k) for k in (1, 2, 3)
    ]


def test_paper_means_the_papers_models():
    assert [name for name, _ in make_plan({"models": "paper"}).contenders] == list(PAPER_MODELS)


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
    assert (plan.contenders["cae", 5].usage.seeds, plan.study.cost_bps) == (2, 10)
    assert plan.contenders["deep", 5].usage.seeds == 2
    cae, deep = plan.contenders["cae", 5].model, plan.contenders["deep", 5].model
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
