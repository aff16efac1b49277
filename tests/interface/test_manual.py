"""The manual is whole: its links lead somewhere, and its references miss nothing."""

import inspect
import re
import shutil
import unicodedata

import pytest
import typer
from build_site import ROOT, SITE, main, pages
from follow import BLOCK, follow
from playwright.sync_api import sync_playwright
from references import public_members, public_objects

import cavb
from cavb.cli.app import app
from cavb.models import MODELS


@pytest.fixture(scope="module")
def site():
    return pages()


def anchors(text):
    """Those that the site gives to a page's headings and to the API's objects."""
    text = BLOCK.sub("", text)
    titles = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    words = (re.sub(r"[^\w\s-]", "", each) for each in re.findall(r"^#+ (.*)", titles, re.M))
    objects = re.findall(r"^::: (\S+)", text, re.M)
    return {re.sub(r"[-\s]+", "-", each.strip()) for each in words} | set(objects)


def broken_links(site):
    known = {name: anchors(text) for name, text in site.items()}
    return [
        f"{name}: {page}#{anchor}"
        for name, text in site.items()
        for page, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text))
        if (anchor and anchor not in known.get(page or name, ()))
        or (page not in site and not (ROOT / "docs" / page).exists())
    ]


def test_links_lead_to_pages_and_headings(site):
    assert broken_links(site) == []


def test_a_broken_link_is_found():
    page = "# Total R², by `size`\n[a](#total-r2-by-size) [b](#size) [c](no.md) [d](a.md#total)"
    assert broken_links({"a.md": page}) == ["a.md: #size", "a.md: no.md#", "a.md: a.md#total"]


def test_every_page_is_in_the_menu_and_in_the_readme(site):
    assert sorted(re.findall(r"[\w-]+\.md", str(SITE["nav"]))) == sorted(site)
    assert [page for page in site if f"]({page})" not in site["index.md"]] == ["index.md"]


def test_the_reference_has_every_option_and_model(site):
    parts = re.split(r"^## (.*)", site["commands.md"], flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    for name, command in typer.main.get_command(app).commands.items():
        listed = set(re.findall(r"(?:^\| |<br>)`(--[\w-]+)", sections[f"cavb {name}"], re.M))
        spellings = {word for each in command.params for word in each.opts + each.secondary_opts}
        assert listed == {word for word in spellings if word.startswith("--")}
    assert "| `--cost-bps BPS` | The cost of each dollar traded. | 30" in sections["cavb run"]
    assert all(f"\n- **`{model}`**" in site["commands.md"] for model in MODELS)


def test_the_reference_has_every_public_name(site):
    public = {name for name in dir(cavb) if name[0] != "_" and callable(getattr(cavb, name))}
    public -= {"Any", "import_module"}
    assert {f"cavb.{name}" for name in public} <= anchors(site["reference.md"])


def undocumented(thing):
    """The parameters that its docstring does not list."""
    section = (inspect.getdoc(thing) or "").partition("Parameters\n----------\n")[2]
    listed = re.findall(r"\w+", " ".join(re.findall(r"^(\S.*?)(?: : |$)", section, re.M)))
    return [name for name in inspect.signature(thing).parameters if name not in (*listed, "self")]


def test_docstrings_list_their_parameters():
    groups = public_objects()
    callables = [*groups["Functions"], *groups["Estimators"][1:]]
    for kind in (*groups["Results"], groups["Estimators"][0]):
        callables += filter(inspect.isfunction, (getattr(kind, n) for n in public_members(kind)))
    assert {each.__qualname__: found for each in callables if (found := undocumented(each))} == {}


def without_numbers(text):
    """Another processor rounds differently, and so fits a slightly different network."""
    return " ".join(re.sub(r"[-−+]?\d[\d.,]*", "0", text).split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "results"),
    [
        ("tutorial.md", ["description/description.html", "study/report.html", "trades.csv"]),
        ("researchers.md", ["tables/r2.tex", "figures/deciles.pdf", "robustness.tex"]),
    ],
)
def test_a_guide_can_be_followed_in_an_empty_folder(page, results, tmp_path):
    for quoted, printed in follow(page, tmp_path):
        for line in quoted.splitlines():
            assert without_numbers(line.removesuffix("..."))[:30] in without_numbers(printed)
    assert [name for name in results if not (tmp_path / name).exists()] == []


@pytest.mark.slow
def test_the_site_builds_and_is_searched_from_disk_with_no_network():
    pytest.importorskip("zensical")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not on the PATH")
    main()
    asked, errors = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", errors.append)
        page.goto((ROOT / SITE["site_dir"] / "index.html").as_uri())
        page.locator(".md-search__button").click()
        page.get_by_role("combobox").fill("load_model")
        page.get_by_role("option").filter(has_text="Open a saved model").click()
        page.wait_for_url("**/reference.html*")
        text = page.locator("article").inner_text()
    assert "The number of latent factors." in text and "A row of scores for each model" in text
    assert "no_short, no_trade: Tables of ids" in text and "Ask a fitted model about" not in text
    assert errors == [] and [url for url in asked if not url.startswith(("file:", "data:"))] == []
