"""The report and its exports, from a study of networks whose panel is full of hostile text."""

import csv
import re
import shutil

import polars as pl
import pytest
from support import BRIEF, cavb_command, small_simulation
from typesetting import typeset

import cavb
from cavb.errors import CavbError, SettingsError
from cavb.report.contents import EXHIBITS, SECTIONS

HTML, LATEX, FORMULA = "</script><img src=x>", r"[\input{x}$_%&#~^", "=SUM(A1)"
NAMES = {"size": HTML, "beta": LATEX, "value": FORMULA, "momentum": "'@at", "quality": "<b>&amp;"}
# The exhibits that need named portfolios or volumes.
MANAGED = {
    "return_against_aum",
    "capacity",
    "by_sector",
    *(each.slug for each in SECTIONS["portfolios"]),
}
DRAW_ALL = "document.querySelectorAll('.plot').forEach(draw)"
PANEL = (
    small_simulation()
    .panel.with_columns(
        pl.format("-<i>{}&", "id").alias("id"),
        ret=pl.when(pl.int_range(pl.len()) == 500).then(3.5).otherwise("ret"),
    )
    .rename(NAMES)
)


@pytest.fixture(scope="module")
def folder(run, factor_table, tmp_path_factory):
    own = PANEL.select("date", "id", forecast=pl.col(FORMULA) / 100, model=pl.lit(HTML))
    run(
        PANEL,
        out := tmp_path_factory.mktemp("study"),
        models="ipca,agdl,cavb",
        model={"all": BRIEF, "cavb": {"seeds": 2}, "ipca": {"rules": True, "premium": "expanding"}},
        tune={"ipca": {"constant": [True, False]}},
        forecasts=own,
        blend={"mix": {"members": ["ipca", "<b>&amp;"], "weights": "learned"}},
        factor_file=factor_table.rename({"noise": HTML + LATEX}),
    )
    return out


@pytest.fixture(scope="module")
def study(folder):
    return cavb.load(folder)


def shown(page):
    """The names of the cards on show, once their plots are drawn."""
    page.evaluate(DRAW_ALL)
    page.wait_for_function("!document.querySelector('.card:not([hidden]) .plot:not(:has(svg))')")
    return set(
        page.locator(".card:visible").evaluate_all("cards => cards.map(c => c.dataset.name)")
    )


def test_every_exhibit_is_drawn_offline_and_users_text_stays_text(visit, folder):
    page, seen = visit(folder / "report.html"), set()
    for model in ("cavb", "agdl", "script-img-src-x", "mix", "ipca"):
        page.select_option("#model", model)
        seen |= (cards := shown(page))
        titles = page.locator(".card[data-for*=' ']:visible > :first-child").all_inner_texts()
        name = model if model in ("script-img-src-x", "mix") else f"{model} at K=2"
        assert len(titles) > 10 and [title for title in titles if name not in title] == []
        assert ("attention" in cards, "heads" in cards) == (model == "agdl", model == "cavb")
    assert seen >= set(EXHIBITS) - MANAGED
    assert "Heads left out: this model has no quantile heads." in page.inner_text("#learned")
    labels = page.locator("[data-name=importance]:visible .ytick").all_text_contents()
    assert set(NAMES.values()) <= set(labels)
    assert HTML + LATEX in page.inner_text("[data-name=alphas]:visible")
    assert f"{PANEL['id'][500]}" in page.text_content("[data-name=largest_gains]")
    assert page.locator("main img, main i").count() == 0


def test_named_portfolios_are_drawn_and_their_sectors_names_stay_text(visit, managed):
    page = visit(managed / "report.html")
    assert shown(page) >= MANAGED
    assert "<i>sector" in page.text_content("[data-name=leading_bets]")
    assert page.locator("main i").count() == 0


@pytest.mark.slow
def test_switching_model_and_k_shows_that_entrys_numbers(visit, run, tmp_path):
    variant = {"bare": {"base": "ipca", "constant": False}}
    study = run(
        PANEL.drop("mktcap"),
        tmp_path,
        models="ipca,bare",
        factors="1-2",
        model=variant,
        expanding=True,
    )
    page = visit(tmp_path / "report.html")
    for model, k, sharpe in study.metrics.select("model", "k", "sharpe_long_short").rows():
        page.select_option("#model", model)
        page.select_option("#k", str(k))
        page.locator("[data-name=returns]:visible .plot").evaluate("draw")
        row = page.locator("[data-name=portfolios]:visible tbody tr").nth(1).inner_text()
        assert row.split("\t")[4].split()[0] == f"{sharpe:z.2f}"
        drawn = page.locator("[data-name=returns]:visible .plot").evaluate(
            "p => p.data[1].y.at(-1)"
        )
        net = study.portfolios.filter(model=model, k=k, portfolio="long_short")["net"]
        assert drawn == pytest.approx(net.sum(), rel=1e-3)
        assert f"K={k}" in page.inner_text("[data-name=survival]:visible h3")
    assert f"{100 * study.metrics['total_r2'].max():.2f}" in page.inner_text("#scores table")
    economics = page.inner_text("#economics")
    assert (
        "left out: the panel has no market caps" in economics and "value weights" not in economics
    )
    assert "an expanding training window" in page.inner_text("#data")
    assert "Alphas left out: no factor file" in economics
    for attempt in (study.rescore, lambda **asked: run(PANEL.drop("mktcap"), **asked)):
        with pytest.raises(SettingsError, match="no market caps"):
            attempt(weighting="value")


def test_the_tables_say_where_the_race_is_not_like_for_like(study, folder):
    page = (folder / "report.html").read_text()
    for words in (
        "agdl is our reconstruction",
        "differ in seeds: 1 for agdl; 2 for cavb",
        "differ in premium: expanding for ipca; rolling for agdl, cavb",
        "own settings for ipca, but not for agdl, cavb",
        "Table 4. Long-short trading rules",
        "1 gain above 300%",
    ):
        assert words in str(study) and words in page and words in study._repr_html_()
    assert "constant = True" in page
    chosen = next(line for line in str(study).splitlines() if "  banded (default)" in line)
    assert chosen.split()[-2] == f"{study.metrics['sharpe_chosen'][0]:z.2f}"


@pytest.mark.slow
def test_each_seed_scores_what_it_would_alone(run, study):
    alone = run(PANEL, models="cavb", model={"all": BRIEF}, seed=1).metrics
    seeds = study.seeds.filter(model="cavb", seed=1).drop("seed")
    assert seeds.row(0) == pytest.approx(alone.select(seeds.columns).row(0), abs=1e-6)
    assert study.seeds["total_r2"].n_unique() == 2


def test_attention_heads_and_curves_are_tables(study):
    totals = study.attention.group_by("model", "window").agg(pl.sum("weight"))
    assert totals["weight"].to_list() == pytest.approx([1, 1], abs=1e-4)
    own = pl.col("level") == pl.col("other_level")
    assert (
        study.heads.filter(~own)["similarity"].max() < study.heads.filter(own)["similarity"].min()
    )
    last = study.curves.group_by("model", "window", "seed", "stage", maintain_order=True).last()
    assert last["step"].to_list() == study.fits["steps"].to_list()
    assert study.curves.drop_nulls("discriminator")["stage"].unique().to_list() == [
        "factor network"
    ]


def test_figures_for_a_notebook(study, folder):
    bars = study.figure("deciles", "agdl").data[0]
    top = study.deciles.filter(model="agdl", decile=10)["gross"].mean()
    assert bars.y[-1] == pytest.approx(12 * top, rel=1e-3)
    # Plotly checks every property of a figure that it is given.
    drawn = re.findall(
        r'data-name="(\w+)".*\n.*\n<div class="plot"', (folder / "report.html").read_text()
    )
    assert len(set(drawn)) >= 27
    models = {"attention": "agdl", "cumulative_attribution": "ipca", "risk_over_time": "ipca"}
    models |= dict.fromkeys(["learner_profits", "learner_weights", "blend_scale"], "mix")
    for name in set(drawn):
        assert study.figure(name, models.get(name, "cavb")).data
    for name, words in {
        "heads": "no quantile heads",
        "rivals": "is a table",
        "decile": "Did you",
    }.items():
        with pytest.raises(CavbError, match=words):
            study.figure(name, "ipca")
    with pytest.raises(CavbError, match="no K=7"):
        study.figure("deciles", k=7)


@pytest.mark.slow
def test_the_command_rescores_and_exports_without_the_fits(study, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "study", ignore=shutil.ignore_patterns("fits", "*.html"))
    options = "--cost-bps", 7, "--weighting", "value", "--no-microcaps", "--tables", "tables"
    result = cavb_command("report", "study", *options, cwd=tmp_path)
    assert result.returncode == 0 and "after costs of 7 bps" in result.stdout
    assert (
        "value-weighted, without microcaps, at 7 bps"
        in (tmp_path / "study/report.html").read_text()
    )
    assert cavb.load(tmp_path / "study").metrics.equals(study.metrics)
    expected = study.rescore(cost_bps=7, weighting="value", microcaps=False).metrics
    sharpe = expected["sharpe_long_short"]
    assert pl.read_csv(tmp_path / "tables/metrics.csv")["sharpe_long_short"].equals(sharpe)
    assert pl.read_csv(tmp_path / "tables/sharpe.csv")["Long-short K=2"].equals(sharpe.round(2))
    latex = (tmp_path / "tables/sharpe.tex").read_text()
    assert (
        f"{sharpe.max():.2f}" in latex and r"\fontseries{b}" not in latex
    )  # Its lead could be luck.
    for action, target in (
        (study.save_tables, folder),
        (study.save_report, folder / "metrics.csv"),
    ):
        with pytest.raises(CavbError, match=r"is a study folder|End its name in \.html"):
            action(target)


@pytest.fixture(scope="module")
def exported(study, tmp_path_factory):
    study.save_tables(out := tmp_path_factory.mktemp("tables"))
    return out


def test_no_cell_of_any_csv_is_a_formula_and_names_read_back_whole(study, folder, exported):
    cells = set()
    for path in (*folder.glob("*.csv"), *exported.glob("*.csv")):
        cells |= {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
    assert {f"'{FORMULA}", "''@at"} <= cells
    assert [cell for cell in cells if re.match(r"[=+@]|-(?![\d.e+-]+$)", cell)] == []
    assert set(NAMES.values()) <= set(study.importance["characteristic"])
    assert set(study.forecasts["id"]) <= set(PANEL["id"])


def test_latex_holds_no_command_of_the_users(exported):
    text = "".join(path.read_text() for path in exported.glob("*.tex") if path.stem != "tables")
    assert r"{[}\textbackslash{}input\{x\}\$\_\%\&\#\textasciitilde{}\textasciicircum{} &" in text
    assert r"\input" not in text and "<" not in text and text.isascii()


def test_latex_compiles(exported):
    assert len(typeset(exported, r"\input{tables}")) == len(list(exported.glob("*.tex"))) - 1
