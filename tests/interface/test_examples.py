"""The examples in the README and the docs work as they are written.

A block that needs a vendor's files has `<!-- not run -->` on the line before it. Its commands and
its Python are still parsed.
"""

import ast
import re
import shlex
from pathlib import Path

import pytest
import typer
from follow import BLOCK
from support import BRIEF

import cavb
from cavb.api import request
from cavb.cli.app import app
from cavb.execution import choice
from cavb.study.plan import make_plan

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their Python needs the files that their commands write, so test_manual.py follows them whole.
FOLLOWED = ("tutorial.md", "researchers.md")
# Their Python trains networks or runs many studies.
LONG = ("api.md", "blends.md", "estimators.md", "live.md", "own-models.md", "report.md", "risk.md")
COMMAND = re.compile(r"^\s*(?:\$ )?(?:\S*/)?cavb( .*)$", re.MULTILINE)


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(code, not skipped) for skipped, language, code in found if language in languages]


def pages_with(*languages, slow=()):
    pages = [
        pytest.param(page, marks=[pytest.mark.slow] * (page.name in slow))
        for page in PAGES
        if blocks(page, *languages)
    ]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def simulation():
    """Long enough for the default window, and then two years of tests."""
    return cavb.simulate(stocks=40, months=384, characteristics=8)


@pytest.fixture
def folder(tmp_path, monkeypatch, simulation):
    """A working folder with a panel, in which every network trains for only a moment."""

    def brief_plan(options, *others):
        tables = {
            name: own | BRIEF if "max_steps" in own else own
            for name, own in options.get("model", {}).items()
        }
        return make_plan(
            options | {"model": tables | {"all": tables.get("all", {}) | BRIEF}}, *others
        )

    monkeypatch.setattr(request, "make_plan", brief_plan)
    monkeypatch.setattr(choice, "cpu_count", lambda: 1)
    monkeypatch.chdir(tmp_path)
    simulation.save("panel.parquet")


@pages_with("python", "toml", slow=LONG)
def test_python_runs_and_toml_is_accepted(page, folder):
    """The page's latest TOML block is the file study.toml."""
    names = {"cavb": cavb}
    for skipped, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "toml":
            Path("study.toml").write_text(code, encoding="utf-8")
            assert make_plan({}, "study.toml").specs
        elif language == "python":
            program = ast.parse(code, page.name)
            if not skipped and page.name not in FOLLOWED:
                exec(compile(program, page.name, "exec"), names)


def parse(line):
    name, *arguments = shlex.split(line, comments=True)
    main = typer.main.get_command(app)
    if name.startswith("-"):
        assert name in ("-h", "--help", "--version")
    elif "--help" in arguments:
        assert name in main.commands
    else:
        main.commands[name].make_context(name, arguments)


@pages_with("", "console", "sh", "bash")
def test_commands_parse(page):
    for code, _ in blocks(page, "", "console", "sh", "bash"):
        for line in COMMAND.findall(code.replace("\\\n", " ")):
            parse(line)


@pytest.mark.parametrize(
    "line", ["run p.csv --out s --factor 5", "run p.csv", "report s --cost-bps x"]
)
def test_a_wrong_command_does_not_parse(line):
    with pytest.raises(Exception, match=r"No such option|Missing|valid"):
        parse(line)
