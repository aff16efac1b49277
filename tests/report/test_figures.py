"""Which lines the figures draw, and that none is hidden."""

import numpy as np
import polars as pl
import pytest
from support import small_simulation

from cavb.report.contents import EXHIBITS, Exhibit
from cavb.report.figures.style import Figure, line, text


def widths(*lines, **layout):
    data = [line("", list(range(len(y))), y, width=2) for y in lines]
    return [trace["line"]["width"] for trace in Figure("", "", data, layout).spec["data"]]


@pytest.mark.parametrize("seed", range(5))
def test_a_line_is_wider_than_each_that_covers_it(seed):
    rng = np.random.default_rng(seed)
    paths, picks = rng.normal(size=(3, 60)).cumsum(axis=1), rng.integers(0, 3, 7)
    found = np.array(widths(*paths[picks]))
    for pick in set(picks):
        assert (np.diff(found[picks == pick]) < 0).all() and found[picks == pick][-1] == 2


def test_lines_that_only_cross_or_that_the_axis_parts_are_left_alone():
    assert widths([0, 1, 2, 3], [3, 1, 0, None]) == [2, 2]
    near = [0, 1, 2, -1e4], [1, 2, 3, -1e4]
    assert widths(*near) == [5, 2] and widths(*near, yaxis={"range": [0, 3]}) == [2, 2]


def test_long_names_that_differ_at_the_end_stay_different():
    assert len({text("a_long_name_" * 4 + str(n)) for n in range(20)}) == 20


@pytest.fixture(scope="module")
def study(run):
    """c0 to c7 are loadings on a factor with no premium, and c8 earns one at no risk."""
    rng = np.random.default_rng(0)
    months, stocks = 72, 150
    z = rng.uniform(-1, 1, (months, stocks, 9))
    swings = 0.02 * (-1) ** np.arange(months)[:, None]
    returns = swings * z[..., :8].sum(axis=-1) + 0.006 * z[..., 8]
    returns = np.roll(returns + rng.normal(0, 0.04, returns.shape), 1, axis=0)
    dates = pl.date_range(pl.date(2000, 1, 1), pl.date(2005, 12, 1), "1mo", eager=True)
    panel = pl.DataFrame(z.reshape(-1, 9), [f"c{n}" for n in range(9)]).with_columns(
        date=dates.gather(np.repeat(range(months), stocks)),
        id=np.tile(range(stocks), months),
        ret=returns.ravel(),
    )
    return run(panel, check_returns=False)


def test_curves_are_for_what_moves_forecasts_and_loadings_for_what_moves_returns(study):
    assert study.figure("forecast_curves").data[0].name == "c8"
    panels = {axis.title.text for axis in study.figure("loadings").select_xaxes()}
    assert len(panels) == 6 and "c8" not in panels


def test_a_title_gets_the_entry_or_the_k_that_it_lacks(study):
    bare = Exhibit("Bare", lambda *_: Figure("Title", "", [], {}))
    assert bare.shown(study, ("ipca", 2)).title == "Title, for ipca at K=2"
    assert bare.shown(study, 2).title == "Title at K=2" and bare.shown(study).title == "Title"
    assert EXHIBITS["returns"].shown(study, ("ipca", 2)).title == "Returns of ipca at K=2"


def test_among_many_models_the_best_are_named_and_all_are_drawn(run):
    panel = small_simulation().panel
    mixes = {f"mix{n}": (n * pl.col("value") + (6 - n) * pl.col("size")) / 600 for n in range(12)}
    own = {name: panel.select("date", "id", forecast=mix) for name, mix in mixes.items()}
    study = run(panel, forecasts=own, rules=False)
    data = study.figure("long_short_returns").data
    best = [key[0] for key, _ in study.standings("sharpe_long_short")[:8]]
    assert [each.name for each in data if each.showlegend is not False] == ["The other 5", *best]
    assert len(data) == 13
