"""Tables as LaTeX and CSV, whatever they hold. pdflatex is the judge of what fits."""

import csv
import random
import re

import pytest
from typesetting import typeset

from cavb.report.render.latex import as_latex
from cavb.report.render.latex_text import escaped
from cavb.report.render.spreadsheet import as_csv
from cavb.report.tables.stacked import Version, stacked
from cavb.report.tables.table import Cell, Table

NAMES = (
    *("ipca", "book_to_market_50%&more", "βήτα Ω", "Société Générale", "Việt Łódź Straße"),
    *(
        "台積電動能因子",
        "Москва",
        "W" * 45,
        "[x]*",
        r"\input{x}#~^",
        "a-very-long-name-of-a-model-" * 2,
    ),
    *("--factor-file", "a\nb\x00", "🙂", "ＡＢ（１）"),
)


def random_table(rng):
    def cell():
        value = f"{rng.gauss(0, 1) * rng.choice([1, 30]):,.{rng.choice([0, 2, 2, 3])}f}"
        text = rng.choice([*[value] * 12, "", "no profit", f"-1.25 to {value}", "<0.001"])
        return Cell(text, rng.choice([0, 0, 1, 2]), rng.choice(["", "0.12"]) * (text == value))

    labels = rng.sample(["Model", "Portfolio", "Kind", "Name", "Rule"], rng.choice([1, 1, 2, 3, 5]))
    groups = rng.sample(["", "Total", "Return after costs (% a year)", *NAMES], rng.randint(0, 3))
    headings = rng.choice([[f"K={k}" for k in range(1, 7)], rng.sample(NAMES, 3), ["p"]])
    columns = [(group, heading) for group in groups for heading in headings]
    rows = [
        (
            [rng.choice(NAMES) * (place > 0 or row % 3 == 0) for place in range(len(labels))],
            [cell() for _ in columns],
        )
        for row in range(rng.choice([2, 2, 7, 60]))
    ]
    note = " ".join(f"{rng.choice(NAMES)} is a name." for _ in range(rng.choice([0, 3, 60])))
    return Table(f"Of {rng.choice(NAMES)}", labels, columns, rows, note)


@pytest.mark.parametrize("points", [10, 12])
def test_any_table_fits_the_page_and_takes_one_number(points, tmp_path):
    rng = random.Random(points)
    tables = [as_latex(random_table(rng), f"tab:{i}", "2001-01 to 2009-12") for i in range(14)]
    assert {"\\begin{longtable}" in table for table in tables} == {True, False}
    labels = typeset(tmp_path, "\\clearpage\n".join(tables), points)
    assert labels == {f"tab:{i}": i + 1 for i in range(14)}


def test_a_wide_table_is_split_between_its_groups_and_loses_no_cell():
    columns = [(group, f"K={k}") for group in ("Total", "Predictive") for k in range(1, 7)]
    numbers = [f"{100 + i}.25" for i in range(12)]
    latex = as_latex(Table("R²", ["Model"], columns, [(["ipca"], [*map(Cell, numbers)])]))
    assert re.findall(r"(?m)^ipca & (.*) \\\\", latex) == [
        " & ".join(numbers[:6]),
        " & ".join(numbers[6:]),
    ]


def test_a_panel_leaves_out_the_rows_that_are_blank_in_it():
    columns = [(group, f"K={k}") for group in ("Total", "Predictive") for k in range(1, 7)]
    full, blank = [Cell("100.25")] * 6, [Cell("")] * 6
    rows = [(["a", "x"], blank + full), (["", "y"], full + full), (["b", "x"], blank + full)]
    rows.append((["c", "x"], blank + blank))
    latex = as_latex(Table("R²", ["Model", "Assets"], columns, rows))
    found = re.findall(r"(?m)^(\w? & [xy]) &", latex)
    assert found == ["a & y", "c & x", "a & x", " & y", "b & x", "c & x"]


def test_errors_stand_under_their_estimates_with_the_points_in_line():
    rows = [("a", Cell("-0.5", error="0.125")), ("b", "12")]
    latex = as_latex(Table.of("Table 3. Means", ["Name"], ["Mean"], rows, "How."), "tab:x", "2001")
    assert r"a & $-$0.5\hphantom{00} \\*" + "\n" + r" & (0.125\rlap{)} \\" in latex
    assert r"b & 12\hphantom{.000} \\" in latex
    assert r"\textbf{Means, 2001.} How.}\label{tab:x}" in latex


@pytest.mark.parametrize(
    "text, latex",
    [
        ("from -0.5 to -size in 2001-03", "from $-$0.5 to -size in 2001-03"),
        ("α é ç ő ß", r"$\alpha$ \'{e} \c{c} \H{o} \ss{}"),
        ('"cannot tell" --seeds', "``cannot tell'' -{}-seeds"),
        ("中", r"\cavbchar{4E2D}{中}"),
    ],
)
def test_text_keeps_its_meaning(text, latex):
    assert escaped(text) == latex


def test_csv_names_every_row_and_runs_no_formula():
    rows = [("=a", "x", Cell("-1,200.5", error="0.1"), "-b"), ("", "y", "2", "-1 to 2")]
    table = Table.of("T", ["Model", "Rule"], ["Net/Mean", "@note"], rows)
    assert list(csv.reader(as_csv(table, "\t").splitlines(), delimiter="\t")) == [
        ["Model", "Rule", "Net Mean", "'@note", "Net Mean s.e."],
        ["'=a", "x", "-1200.5", "'-b", "0.1"],
        ["'=a", "y", "2", "'-1 to 2", ""],
    ]


def test_stacking_keeps_cells_under_their_headings_and_says_whose_a_note_is():
    def version(name, headings, note):
        table = Table.of(f"Scores of {name}", ["Row"], headings, [("r", *headings)], note)
        return Version("Model", name, table)

    table = stacked([version("of", ["b"], "All. Own."), version("two", ["a", "b"], "All.")])
    assert (table.title, table.note) == ("Scores of each model", "All. For of: Own.")
    assert as_csv(table) == "Model,Row,a,b\nof,r,,b\ntwo,r,a,b\n"
