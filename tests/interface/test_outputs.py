"""No output replaces an input, a user's file or an output that a user has edited."""

import ast
import os
import shutil
from functools import cache
from pathlib import Path

import polars as pl
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from support import WINDOW, as_options, small_simulation
from typer.testing import CliRunner

import cavb
from cavb.api.request import Request
from cavb.cli import app as entry
from cavb.cli import main
from cavb.errors import CavbError, SettingsError
from cavb.files import Output

FRAME = small_simulation().panel
FACTORS = FRAME.group_by("date").agg(market=pl.mean("ret")).drop_nulls()
QUICK = {"models": "ipca", "factors": 2, "jobs": 1, **WINDOW}
STORED = Path(__file__).parents[1] / "stored" / "format-1"
OPTIONS = " ".join(map(str, as_options(QUICK)))
# Each command, with every option that names an output. All outputs go to the folder `out`.
COMMANDS = {
    "run": f"../panel.parquet --out out {OPTIONS}",
    "report": "../study --out out/page.html --tables out",
    "describe": "../panel.parquet --out out",
    "compare": "../study ../study --out out/table.csv",
    "fit": "../panel.parquet --out out --model ipca --factors 2 --jobs 1",
    "predict": "../model ../panel.parquet --out out/next.csv --factors-out out/f.parquet "
    "--covariance-out out/c.csv --trades-out out/t.csv",
    "prepare": "data-ml ../data_ml.parquet --out out/panel.csv",
    "simulate": "--out out/p.csv --design gkx-linear --stocks 20 --months 6 --characteristics 3",
}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def command(name, line=None):
    arguments = [name, *(line or COMMANDS[name]).split()]
    result = CliRunner().invoke(entry.app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def refused(action, words):
    before = contents(".")
    with pytest.raises(CavbError, match=words):
        action()
    assert contents(".") == before


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("outputs")
    FRAME.write_parquet(root / "panel.parquet")
    data_ml = FRAME.select("date", "beta", "value", stock_id="id", R1M_Usd="ret")
    data_ml.write_parquet(root / "data_ml.parquet")
    cavb.run(FRAME, root / "study", quiet=True, **QUICK)
    cavb.fit(FRAME, root / "model", model="ipca", factors=2, end="2021-04", quiet=True, jobs=1)
    return root


@pytest.fixture
def here(root, monkeypatch):
    folder = root / str(len(list(root.iterdir())))
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_the_commands_here_name_every_output_there_is():
    commands = typer.main.get_command(entry.app).commands
    for name in commands.keys() - {"demo"}:  # It calls `run`.
        flags = {flag for option in commands[name].params for flag in option.opts}
        outputs = {flag for flag in flags if flag.endswith("-out") or flag == "--tables"}
        assert outputs <= set(COMMANDS.get(name, "").split())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_its_own_files_wherever_they_move_and_no_others(here, name, monkeypatch):
    command(name)
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    shutil.rmtree("out")
    Path("copy").rename("out")
    command(name)
    written = [path for path in Path("out").iterdir() if path.is_file() and path.name[0] != "."]
    assert written

    # A refusal comes before the work.
    monkeypatch.setattr(Request, "load", None)
    monkeypatch.setattr(cavb, "load", cache(cavb.load))
    for path in sorted(written)[:: 1 + len(written) // 8]:
        original = path.read_bytes()
        path.write_bytes(original.replace(b"1", b"2", 3) + b"\n")
        refused(lambda: command(name), "Nothing was changed|changed or damaged|format 2")
        path.write_bytes(original)

    # The same bytes under the same names, but not put there by cavb.
    if name not in ("run", "fit"):  # Their folders hold their own checksums.
        Path("out/.cavb-written").unlink()
        refused(lambda: command(name), "Move (it|them) away.* cavb 0.1.0 .* once")


def spellings(path):
    Path("soft.parquet").symlink_to(path)
    Path("linked").symlink_to(path.parent)
    os.link(path, "hard.parquet")
    names = "soft.parquet", "hard.parquet", f"linked/{path.name}", f"st/../{path}"
    return [*names, path.absolute()]


def test_a_run_never_replaces_an_input_however_it_is_named(here):
    shutil.copytree("../study", "st")

    def run(panel=FRAME, **options):
        return lambda: cavb.run(panel, "st", quiet=True, **QUICK | options)

    for path in spellings(Path("st/forecasts.parquet")):
        refused(run(forecasts=path), "would change the input")
    refused(run(forecasts={"a": FRAME, "b": "st/weights.parquet"}), "would change the input")
    refused(run("st/forecasts.parquet"), "would change the input")
    for name in ("factor_file", "macro", "portfolios", "risk_free", "forecasts"):
        Path("st/study.toml").write_text(f'{name} = "factors.csv"')
        refused(run(config="st/study.toml"), "would change the input")
    Path("st/notes.txt").write_text("mine")
    run()()
    assert Path("st/notes.txt").read_text() == "mine"


def test_what_a_result_was_made_from_is_kept_when_it_is_saved_later(here, monkeypatch):
    with Output(Path("factors.csv"), "exported table").writing() as partial:
        FACTORS.write_csv(partial)
    rescored = cavb.load("../study").rescore(factor_file="factors.csv").rescore(cost_bps=5)
    ran = cavb.run(FRAME, factor_file="factors.csv", quiet=True, **QUICK)
    Path("vendor").mkdir()
    shutil.copy("../data_ml.parquet", "vendor")
    prepared = cavb.prepare("data-ml", "vendor")
    monkeypatch.chdir("vendor")
    for study in (rescored, ran):
        refused(lambda study=study: study.save_tables(here), "would change the input")
    refused(lambda: prepared.save("panel.csv"), "would change the input")


def test_a_report_writes_nothing_if_any_of_its_files_is_in_the_way(here):
    Path("index.html").write_text("<!doctype html>mine")
    refused(lambda: command("report", "../study --out index.html --tables t"), "index.html already")
    Path("sharpe.tex").write_text("mine")
    refused(lambda: command("report", "../study --out new.html --tables ."), "sharpe.tex already")


def test_an_output_does_not_replace_one_of_another_kind(here):
    command("prepare")
    refused(lambda: cavb.simulate("out/panel.csv", stocks=5, months=3), "cavb's prepared panel")


def test_a_simulation_leaves_no_side_file_of_an_earlier_one(here):
    command("simulate")
    cavb.simulate("out/p.csv", stocks=5, months=3)
    assert sorted(path.name for path in Path("out").glob("p*")) == ["p.csv", "p.truth.csv"]


def test_a_place_that_cannot_be_written_is_refused_before_the_work(here, monkeypatch):
    Path("file").write_text("mine")
    Path("folder.csv").mkdir()
    monkeypatch.setattr(Request, "load", None)
    refused(lambda: cavb.run(FRAME, "file/study"), "not a folder that you may write in")
    refused(lambda: cavb.predict("../model", FRAME, "folder.csv"), "is not a file")


def test_a_link_is_written_through_and_line_endings_are_no_edit(here):
    Path("latest.csv").symlink_to("next.csv")
    for _ in range(2):
        cavb.predict("../model", FRAME, "latest.csv")
        Path("next.csv").write_bytes(Path("next.csv").read_bytes().replace(b"\n", b"\r\n"))
    assert Path("latest.csv").is_symlink()


def test_a_released_model_is_replaced_but_not_a_users_arrays_beside_it(here):
    shutil.copytree(STORED / "ipca", "m")
    Path("m/arrays-mine.safetensors").write_text("mine")
    cavb.load_model("../model").save("m")
    assert cavb.load_model("m").record.first_month == "2017-01"
    assert len(list(Path("m").glob("arrays*"))) == 2
    assert Path("m/arrays-mine.safetensors").read_text() == "mine"


@given(st.lists(st.tuples(st.sampled_from(["cavb", "user", "crash"]), st.sampled_from("ab"))))
def test_whatever_the_order_a_users_bytes_stay_and_cavbs_can_be_replaced(tmp_path_factory, steps):
    folder, theirs = tmp_path_factory.mktemp("steps"), {}
    for number, (who, name) in enumerate(steps):
        if who == "user":
            (folder / name).write_text(theirs.setdefault(name, f"user {number}"))
            continue
        try:
            with Output(folder / name, "table").writing() as partial:
                partial.write_text(f"cavb {number}")
                if who == "crash":
                    raise KeyboardInterrupt
        except SettingsError:
            assert (folder / name).read_text() == theirs[name]
        except KeyboardInterrupt:
            assert name not in theirs
        else:
            assert name not in theirs and (folder / name).read_text() == f"cavb {number}"


# The rule itself, and what writes only temporary files or the fits that a study keeps by their key.
PRIVATE = ("files/", "data/io/tables/", "panel/mapped.py", "execution/", "storage/fits.py")
PRIVATE += (
    "storage/stamp.py",
    "storage/panels.py",
    "data/io/contents.py",
    "report/render/printed.py",
)
CHANGES = {"unlink", "rmtree", "move", "copyfile", "touch", "write_atomically"}
LIBRARY = {"np.save", "os.remove", "os.rename", "os.replace", "shutil.copy"}


def changes_a_file(call):
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    if name == "open":
        return any(set("wax+") >= set(str(getattr(a, "value", "r"))[:1]) for a in call.args[-1:])
    is_method = isinstance(call.func, ast.Attribute) and bool(call.args)
    writes = name.startswith(("write_", "sink_", "to_csv", "to_parquet", "savez")) and is_method
    return writes or name in CHANGES or ast.unparse(call.func) in LIBRARY


def unruled_changes(source):
    """Calls that change a file, other than one that `Output.writing` gave."""
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef):
            calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
            ruled = any(ast.unparse(call).endswith(".writing()") for call in calls)
            for call in filter(changes_a_file, calls):
                names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
                if not (ruled and names & {"partial", "file"}):
                    yield ast.unparse(call)


def test_no_code_changes_a_file_except_through_the_rule():
    for line in ("frame.write_csv(path)", "open(path, 'w')", "write_atomically(path)"):
        assert list(unruled_changes(f"def save(): {line}")) == [line]
    package = Path(cavb.__file__).parent
    found = {
        change
        for path in package.rglob("*.py")
        if not path.relative_to(package).as_posix().startswith(PRIVATE)
        for change in unruled_changes(path.read_text(encoding="utf-8"))
    }
    assert found == {"leftover.unlink()", "shutil.rmtree(scratch, ignore_errors=True)"}


def test_running_out_of_memory_is_a_message(monkeypatch):
    def exhaust(**_):
        raise MemoryError("Unable to allocate 12 GiB")

    monkeypatch.setattr(entry, "app", exhaust)
    monkeypatch.setenv("POLARS_THP", "0")
    with pytest.raises(SystemExit, match=r"error: .* out of memory .*12 GiB.*\nUse fewer"):
        main()
