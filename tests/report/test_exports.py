"""What a study exports for a paper: labels, captions, standard errors and figures."""

import re
import struct

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner
from typesetting import require_program

import cavb
from cavb.cli.app import app
from cavb.errors import CavbError
from cavb.evaluation.intervals import Ratios
from cavb.evaluation.significance import t_test
from cavb.evaluation.standard_errors import interval_error, mean_errors
from cavb.report.contents import EXHIBITS
from cavb.report.exported import exported_figures, exported_tables
from cavb.report.figures.style import Figure, line
from cavb.report.render import folders
from cavb.report.render.print_style import for_print
from cavb.report.render.printed import drawn
from cavb.report.tables.errors import score_errors


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    run(out=(out := tmp_path_factory.mktemp("race")), factors="1,2", rules=False, test_months=30)
    return out


@pytest.fixture(scope="module")
def study(folder):
    return cavb.load(folder)


@pytest.fixture
def undrawn(monkeypatch):
    """In place of a browser, each figure's file gets its title and width."""

    def titles(figures, format, width):
        return {name: f"{figure.title} {width}".encode() for name, figure in figures.items()}

    monkeypatch.setattr(folders, "drawn", titles)


def test_every_table_has_its_own_label_its_period_and_a_method(study, tmp_path):
    study.save_tables(tmp_path / "us/tables")
    study.save_tables(tmp_path / "台灣/tables", "r2,sharpe")
    study.save_tables(tmp_path / "other", ["r2"], label="mine")
    texts = [path.read_text() for path in tmp_path.rglob("*.tex") if path.stem != "tables"]
    labels = [label for text in texts for label in re.findall(r"\\label\{(.*?)\}", text)]
    assert len(set(labels)) == len(labels) == len(texts)
    assert {"tab:us-tables:r2", "tab:53F07063-tables:r2", "tab:mine:r2"} < set(labels)
    for text in texts:
        assert re.search(r"\\textbf\{.*, \d{4}(-\d\d)? to \d{4}(-\d\d)?\.\} \w", text)
    assert study.manifest["test_months"] in (tmp_path / "other/r2.tex").read_text()
    assert {path.stem for path in tmp_path.glob("other/[!.]*")} == {"r2", "tables"}


def test_a_models_tables_are_stacked_unless_one_is_chosen(study):
    both = exported_tables(study, ["portfolios"])["portfolios"]
    each = [exported_tables(study, ["portfolios"], "ipca", k)["portfolios"] for k in (1, 2)]
    assert [labels[0] for labels, _ in both.rows if labels[0]] == ["ipca at K=1", "ipca at K=2"]
    assert [cells for _, cells in both.rows] == [cells for t in each for _, cells in t.rows]


def test_the_tables_errors_are_those_of_their_tests(study, tmp_path):
    study.save_tables(tmp_path, "sharpe")
    (row,) = study.intervals.filter(k=2, score="sharpe_long_short").rows(named=True)
    nearer = min(row["low"], row["high"], key=lambda limit: limit * np.sign(row["estimate"]))
    written = pl.read_csv(tmp_path / "sharpe.csv")["Long-short K=2 s.e."][0]
    assert written == round(abs(row["estimate"] - nearer) / 1.96, 2)
    (_, (_, net, *_)), *_ = exported_tables(study, ["portfolios"], k=2)["portfolios"].rows
    returns = study.portfolios.filter(k=2, portfolio="long_only")["net"].to_numpy()
    t = t_test(returns[:, None])[0][0]
    assert float(net.error) == round(1200 * returns.mean() / t, 1)


def test_the_tables_that_are_of_one_model_in_latex_have_every_model_in_csv(study, tmp_path):
    study.save_tables(tmp_path, "rivals,importance_table")
    assert "of ipca at K=1" not in (tmp_path / "importance_table.tex").read_text()
    rivals = pl.read_csv(tmp_path / "rivals.csv")
    assert rivals["Model"].to_list() == rivals["Rival"].to_list()[::-1]
    lead = 100 * study.metrics["total_r2"].diff()[1]
    assert rivals["Total R² (%) Lead"].to_list() == [-round(lead, 2), round(lead, 2)]
    assert pl.read_csv(tmp_path / "importance_table.csv")["Model"].n_unique() == 2
    study.save_tables(tmp_path, "rivals", k=1)
    assert pl.read_csv(tmp_path / "rivals.csv")["Model"].to_list() == ["ipca at K=1"]


def test_survival_and_subsamples_have_the_errors_of_the_main_tables(study):
    def sharpe(study, score="sharpe_long_short"):
        return score_errors(study)["ipca", 2, score]

    def errors(name, row=0):
        table = exported_tables(study, [name], k=2)[name]
        assert "In parentheses" in table.note
        return dict(zip(table.columns, (cell.error for cell in table.rows[row][1]), strict=True))

    gross, net, late, *_, valued, _, _, _ = errors("survival").values()
    assert (gross, net) == (sharpe(study, "sharpe_long_short_gross"), sharpe(study))
    assert late == sharpe(study, "sharpe_delayed")
    assert valued == sharpe(study.rescore(weighting="value")) != net
    assert errors("by_size", -2)["Long-short Sharpe", "Net"] == net != ""
    (small,) = study.by_size.filter(k=2, group="small", score="rank_correlation").rows(named=True)
    widened = (small["high"] - small["low"]) / 2 / 1.96
    assert errors("models_by_size")["Rank correlation", "small"] == f"{widened:.3f}"
    assert not EXHIBITS["survival"].shown(study, 2).has_errors


def test_errors_agree_with_the_tests_and_cover_the_truth():
    returns = np.random.default_rng(0).normal(0.006, 0.04, (120, 1000))
    found = Ratios.sharpe(returns).intervals()
    errors = np.vectorize(interval_error)(found.estimate, found.low, found.high)
    agree = (np.abs(found.estimate) > 1.96 * errors) == (found.p_value < 0.05)
    assert agree.mean() > 0.998 and 0.2 < (found.p_value < 0.05).mean() < 0.8
    assert (np.abs(found.estimate - 0.15 * 12**0.5) < 1.96 * errors).mean() > 0.95
    # Lo (2002), for independent normal returns.
    assert 1 < errors.mean() / np.sqrt(12 * (1 + 0.15**2 / 2) / 120) < 1.25
    assert 1 < mean_errors(returns).mean() / (0.04 / 120**0.5) < 1.25
    assert np.isnan(mean_errors(returns[:23])).all()


def test_the_command_exports_the_figures_asked_for(folder, undrawn, tmp_path):
    options = f"--figures {tmp_path}/f --figure deciles,total_r2 --model ipca --k 1 --label x"
    options += f" --figure-format png --figure-width 3.3 --out {tmp_path}/r.html"
    assert CliRunner().invoke(app, ["report", str(folder), *options.split()]).exit_code == 0
    assert {path.name for path in tmp_path.glob("f/*.png")} == {"deciles.png", "total_r2.png"}
    assert (tmp_path / "f/deciles.png").read_text().endswith("ipca at K=1 3.3")
    assert r"\label{fig:x:deciles}" in (tmp_path / "f/deciles_figure.tex").read_text()


def test_by_default_there_is_one_figure_of_each_kind(study):
    figures = exported_figures(study)
    assert "ipca at K=2" in figures["deciles"].title and "attention" not in figures


@pytest.mark.parametrize(
    "method, options, message",
    [
        ("save_figures", {"only": "decile"}, "Did you mean 'deciles'"),
        ("save_figures", {"only": "rivals"}, "is a table"),
        ("save_figures", {"only": "attention"}, "no attention weights"),
        ("save_figures", {"only": "deciles", "format": "eps"}, "pdf, svg, png"),
        ("save_figures", {"only": "deciles", "width": 400}, "inches wide"),
        ("save_tables", {"only": "deciles,total_r2"}, "is a figure"),
        ("save_tables", {"only": "alphas"}, "no factor file"),
        ("save_tables", {"only": "r2", "label": "a b"}, "in a label"),
        ("save_tables", {"only": 3}, "'3' is not a known table"),
        ("save_tables", {"only": "r2", "k": 5}, "no K=5"),
    ],
)
def test_a_bad_choice_is_refused_and_nothing_is_written(study, method, options, message, tmp_path):
    with pytest.raises(CavbError, match=message):
        getattr(study, method)(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_with_no_browser_the_error_says_how_to_get_one(study, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    with pytest.raises(CavbError, match=r"none was found\.\nInstall one"):
        study.save_figures(tmp_path, "deciles")


def test_no_two_lines_differ_only_in_colour():
    lines = [line(f"model {i}", [0, 1], [0, i]) | {"meta": i} for i in range(12)]
    printed = for_print(Figure("", "", lines, {}), 4)["data"]
    looks = {(each["line"]["dash"], each.get("marker", {}).get("symbol")) for each in printed}
    assert len(looks) == 12
    lines += [line(f"more {i}", [0, 1], [1, i]) for i in range(40)]
    printed = for_print(Figure("", "", lines, {}), 4)["data"]
    named = [each["name"] for each in printed if each.get("showlegend", True)]
    assert len(printed) == 52 and named == ["41 others", *(f"model {i}" for i in range(11))]


@pytest.mark.slow
def test_each_format_has_the_width_asked_for():
    require_program("chromium", "chromium-browser", "google-chrome")
    figure = {"f": Figure("", "", [line("a", [0, 1], [0, 1])], {})}
    png, svg, pdf = (drawn(figure, format, 4)["f"] for format in ("png", "svg", "pdf"))
    assert struct.unpack(">I", png[16:20]) == (1200,) and b"pHYs\0\0\x2e\x23" in png
    assert b'width="384"' in svg
    assert re.search(rb"MediaBox \[0 0 288\b", pdf) and b"/Subtype /Image" not in pdf
