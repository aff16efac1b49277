"""What a reader does with the page in Chromium: choose, copy, print, and read it on a phone."""

import csv
import io
import shutil
import subprocess

import polars as pl
import pytest
from support import small_simulation

import cavb
from cavb.report.figures.style import Figure, axis, line, named_rows
from cavb.report.render.frame import Card, Section, write_page
from cavb.report.render.latex import as_latex
from cavb.report.render.spreadsheet import as_csv
from cavb.report.summary.leaders import leading
from cavb.report.tables.table import Cell, Table
from cavb.report.words import entry_name
from cavb.storage.study_folder import report_output

NAME = '=SUM(A1) "</script><i>'
SMALL = Table.of(
    "Scores",
    ["Model", "Assets"],
    ["Total/K=1", "Total/K=2", "Forecast/K=1"],
    [
        (NAME, "stocks", "1.10", "-1.20", Cell("1.30", error="0.05")),
        ("", "managed", "2.10", "", "2,300"),
        ("other", "stocks", "", "3.20", "3.30"),
    ],
    "A note.",
)
PASTED = [
    ["Model", "Assets", "Total K=1", "Total K=2", "Forecast K=1", "Forecast K=1 s.e."],
    [f"'{NAME}", "stocks", "1.10", "-1.20", "1.30", "0.05"],
    [f"'{NAME}", "managed", "2.10", "", "2300", ""],
    ["other", "stocks", "", "3.20", "3.30", ""],
]
WIDE = Table.of(
    "Wide",
    ["Model"],
    [f"Column{n}" for n in range(18)],
    [[f"row{row}", *(f"{row}.{n:03}" for n in range(18))] for row in range(40)],
)
LONG = [f"a_characteristic_with_a_long_name_{n}" for n in range(12)]


@pytest.fixture(scope="module")
def study(run, tmp_path_factory):
    panel = small_simulation().panel
    own = panel.select("date", "id", forecast=pl.col("value") / 100)
    folder = tmp_path_factory.mktemp("study")
    run(panel, folder, factors="1,3", forecasts={"mine": own}, rules=False, cost_bps=0)
    return cavb.load(folder), folder / "report.html"


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    lines = [line(name, [0, 1], [0, n]) for n, name in enumerate(LONG)]
    bars = {"type": "bar", "orientation": "h", "x": list(range(12)), "y": list(range(12))}
    cards = [
        Card(SMALL, "half", "scores"),
        Card(WIDE, name="wide"),
        Figure("Lines", "", lines, {"xaxis": axis(tickvals=[0, 1], ticktext=["Left", "Right"])}),
        Figure("Bars", "", [bars], {"yaxis": named_rows(LONG)}),
        Card(Table.of("Folded", ["Name"], ["Value"], [("within", "7.77")]), "folded"),
        *[WIDE] * 3,
        Figure("Last", "", lines[:1], {"xaxis": axis("Unseen")}),
    ]
    path = tmp_path_factory.mktemp("frame") / "page.html"
    sections = [Section("all", "All", "", cards)]
    write_page(report_output(path, ()), "Title", {"Finding": NAME}, sections, period="2020")
    return path


def state(page):
    """What the menus say, and whose cards are shown."""
    title = page.inner_text("[data-name=returns]:visible h3").removeprefix("Returns of ")
    return page.input_value("#model"), page.input_value("#k"), title


def test_the_page_opens_on_the_summarys_portfolio_and_sets_any_beside_any(visit, study):
    study, path = study
    page, (best, portfolio) = visit(path), leading(study)
    assert state(page)[2] == entry_name(best) and page.input_value("#portfolio") == portfolio
    assert entry_name(best) in page.inner_text("#summary")
    assert not page.input_value("#rival").startswith(best[0])
    choices = {"model": "mine", "portfolio": "long_only", "rival": "ipca 3"}
    for menu, value in (choices | {"rival_portfolio": "tangency"}).items():
        page.select_option(f"#{menu}", value)
    page.reload()
    card = page.locator("[data-name=side_by_side]")
    card.scroll_into_view_if_needed()
    card.locator(".scatterlayer .trace").first.wait_for(state="attached")
    sides = [("mine", 0, "long_only"), ("ipca", 3, "tangency")]
    nets = [study.portfolios.filter(model=m, k=k, portfolio=p)["net"] for m, k, p in sides]
    ends = card.locator(".plot").evaluate("plot => plot.data.map(line => line.y.at(-1))")
    assert ends == pytest.approx([net.sum() for net in nets], rel=1e-3)
    assert card.locator("h3").inner_text() == "mine: Long-only, beside ipca at K=3: Factor tangency"
    sharpe = study.metrics.filter(k=3)["sharpe_tangency"].item()
    assert card.locator(".legend").inner_text().endswith(f"Sharpe ratio {sharpe:z.2f}")


@pytest.mark.slow
def test_the_address_holds_the_choice(visit, study):
    page = visit(study[1], "?model=ipca&k=1#guide")
    first, second = ("ipca", "1", "ipca at K=1"), ("ipca", "3", "ipca at K=3")
    third = "mine", "3", "mine"
    assert state(page) == first
    assert 0 < page.locator("#guide").bounding_box()["y"] < 120
    page.select_option("#k", "3")
    page.select_option("#model", "mine")
    page.click("nav >> text=Settings")
    assert state(page) == third and page.url.endswith("?model=mine&k=3#settings")
    for move, expected in (
        *((page.go_back, each) for each in (third, second, first)),
        (page.go_forward, second),
    ):
        move()
        assert state(page) == expected
    page.goto("about:blank")
    page.go_back()
    assert state(page) == second
    page = visit(study[1], "?model=constructor&k=9&rival=none")
    assert state(page)[:2] == (leading(study[0])[0][0], "3") and page.input_value("#rival")


def pasted(page):
    text = page.evaluate("navigator.clipboard.readText()")
    return list(csv.reader(io.StringIO(text), delimiter="\t"))


def test_the_controls_copy_and_save_a_table_from_the_keyboard(visit, frame):
    page = visit(frame)
    page.get_by_role("button", name="Copy: Scores").focus()
    page.keyboard.press("Enter")
    page.get_by_text("Copied").wait_for()
    assert pasted(page) == PASTED
    files = {"scores.csv": as_csv(SMALL), "scores.tex": as_latex(SMALL, "tab:scores", "2020")}
    for name, text in files.items():
        page.keyboard.press("Tab")
        with page.expect_download() as saved:
            page.keyboard.press("Enter")
        assert saved.value.suggested_filename == name
        assert saved.value.path().read_text(encoding="utf-8") == text
    assert page.locator("main i").count() == 0


def test_rows_selected_by_hand_paste_under_their_headings(visit, frame):
    page = visit(frame)

    def copied(first, last):
        ends = [page.get_by_text(text, exact=True).element_handle() for text in (first, last)]
        page.evaluate("([a, b]) => getSelection().setBaseAndExtent(a, 0, b, 1)", ends)
        page.keyboard.press("ControlOrMeta+c")
        return pasted(page)

    assert copied("2.10", "3.20") == [PASTED[0], *PASTED[2:]]
    assert copied("Scores", "A note.") == [["Scores"], *PASTED, ["A note."]]
    assert copied("2.10", "2.10") == [["2.10"]]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on the PATH")
def test_a4_has_everything_and_no_controls(visit, frame, tmp_path):
    page = visit(frame)
    assert page.locator("[data-name=last] svg").count() == 0
    page.pdf(path=(path := tmp_path / "page.pdf"), format="A4")
    words = subprocess.check_output(["pdftotext", path, "-"], text=True).split()
    assert {"Right", "Column17", "39.017", "7.77", "Unseen"} <= set(words)
    assert not {"Copy", "LaTeX", "cavb"} & set(words)
    assert page.locator("details[open]").count() == 0
    assert page.locator(".plot").first.bounding_box()["width"] > 1000


# The pairs of a card's labels that lie on one another, and the labels that leave the card.
CLASHES = """card => {
  const boxes = [...card.querySelectorAll("svg text, .legend button")]
    .map(label => [label.textContent, label.getBoundingClientRect()])
    .filter(([text, box]) => text && box.width);
  const edge = card.getBoundingClientRect();
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  return boxes.flatMap(([text, box], place) => [
    ...boxes.slice(0, place).filter(other => meet(box, other[1])).map(other => [text, other[0]]),
    ...(box.left < edge.left || box.right > edge.right ? [text] : []),
  ]);
}"""


@pytest.fixture
def phone(tab):
    session = tab[0].context.new_cdp_session(tab[0])
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    tab[0].set_viewport_size({"width": 360, "height": 740})
    tab[0].goto("about:blank")
    yield session
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": False})
    tab[0].set_viewport_size({"width": 1280, "height": 720})


def test_on_a_phone_a_swipe_scrolls_and_rows_keep_their_names(phone, visit, frame):
    page = visit(frame)
    plot = page.locator("[data-name=lines] .plot")
    plot.evaluate("plot => { plot.scrollIntoView({block: 'center'}); draw(plot); }")
    view = "plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]"
    before, top = plot.evaluate(view), page.evaluate("scrollY")
    touches = [[{"x": 200 - 4 * step, "y": 430 - 20 * step}] for step in range(6)]
    for kind, points in zip(["Start", *["Move"] * 5, "End"], [*touches, []], strict=True):
        phone.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_function(f"scrollY > {top + 40}", timeout=5000)
    assert plot.evaluate(view) == before
    page.evaluate("document.querySelectorAll('.plot').forEach(draw)")
    for name in ("lines", "bars"):
        assert page.locator(f"[data-name={name}]").evaluate(CLASHES) == []
    wide = page.locator("[data-name=wide] .cavb-scroll").first
    wide.evaluate("frame => { frame.scrollTo(9999, 9999); frame.scrollIntoView(); }")
    for text in ("row39", "Column17", "39.017"):
        box, edge = wide.get_by_text(text).bounding_box(), wide.bounding_box()
        assert 0 <= box["x"] < 340 and 0 <= box["y"] - edge["y"] < edge["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_on_a_phone_no_label_of_a_report_meets_another(phone, visit, managed):
    page = visit(managed / "report.html")
    page.evaluate("document.querySelectorAll('.plot').forEach(draw)")
    cards = page.locator(".card:visible:has(.plot svg)")
    assert cards.count() > 15
    assert cards.evaluate_all(f"cards => cards.flatMap({CLASHES})") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
