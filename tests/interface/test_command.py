import subprocess
import sys

import polars as pl
import pytest
from support import WINDOW, as_options, cavb_command, small_simulation

import cavb
from cavb.api.progress import all_reused, time_left

FRAME = small_simulation().panel
QUICK = ["--models", "ipca", *as_options(WINDOW)]


def test_simulate_then_run_prints_one_screen_and_fills_the_folder(tmp_path):
    size = ["--stocks", 60, "--months", 72, "--characteristics", 9]
    assert cavb_command("simulate", "--out", "p.csv", *size, cwd=tmp_path).returncode == 0
    result = cavb_command(
        "run", "p.csv", "--out", "study", "--factors", "1-6", *QUICK, cwd=tmp_path
    )
    assert result.returncode == 0
    assert "Timing: lag" in result.stdout and "18 fits: 18 run" in result.stderr
    assert "of 18 fits done" in result.stderr and "about 0" not in result.stderr
    metrics = pl.read_csv(tmp_path / "study" / "metrics.csv")
    lines = result.stdout.splitlines()
    assert len(lines) <= 32 and max(map(len, lines)) <= 100 and lines[-1].endswith("report.html")
    full = cavb_command("report", "study", "--full", cwd=tmp_path).stdout
    rows = [line.split() for line in full.splitlines() if line.startswith("ipca")]
    r2 = [*metrics["total_r2"], *metrics["predictive_r2"]]
    sharpe = [*metrics["sharpe_long_only"], *metrics["sharpe_long_short"]]
    assert [float(text) for text in rows[0][2:]] == pytest.approx([100 * x for x in r2], abs=0.0051)
    assert [float(text) for text in rows[1][1:]] == pytest.approx(sharpe, abs=0.0051)
    assert "Table 2" in (tmp_path / "study" / "report.html").read_text()


conflicting = pl.concat([FRAME, FRAME.slice(500, 2).with_columns(pl.col("ret") + 0.1)])


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (FRAME.drop("ret"), QUICK, ["ret", "--return-column"]),
        (FRAME, ["--train-months", "240"], ["72 months", "361", "--train-months 36"]),
        (conflicting, QUICK, ["twice", "Keep one row"]),
        (FRAME, ["--models", "ipca,cvab"], ["'cvab'", "Did you mean 'cavb'"]),
        (FRAME, [*QUICK, "--factors", "10"], ["at most 9"]),
        (FRAME, [*QUICK, "--models", "cae", "--val-months", "0"], ["Raise --val-months"]),
        (FRAME, ["--config", "absent.toml"], ["absent.toml", "--config"]),
    ],
    ids=["column", "history", "duplicates", "model", "factors", "validation", "config"],
)
def test_bad_input_gets_one_message_with_the_remedy(tmp_path, frame, options, words):
    frame.write_csv(tmp_path / "panel.csv")
    result = cavb_command("run", "panel.csv", "--out", "study", *options, cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("error: ") and len(result.stderr.splitlines()) <= 3
    assert [word for word in words if word not in result.stderr] == []
    assert not (tmp_path / "study").exists()


def test_help_imports_no_numerical_library():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cavb", "run", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--train-months" in imports.stdout and "typer" in imports.stderr
    assert not [name for name in ("numpy", "jax", "polars") if name in imports.stderr]


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    script = f"""
import cavb
print("started")
frame = cavb.simulate(stocks=50, months=72).panel.to_pandas()
study = cavb.run(frame, models="ipca", rules=True, **{WINDOW})  # With rules, it starts processes.
print(study.metrics.height, "row")
"""
    (tmp_path / "script.py").write_text(script)
    result = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.count("started") == 1 and result.stdout.endswith("1 row\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "words"), [([], ["SIMULATED", "true model"]), (["--real"], ["30 stocks"])]
)
def test_demo(tmp_path, options, words):
    result = cavb_command("demo", "--out", "demo", *options, cwd=tmp_path)
    assert result.returncode == 0
    assert all(word in result.stdout for word in words)
    assert cavb.load(tmp_path / "demo").metrics["total_r2"].min() > 0.1


def test_the_commands_help_loads_no_numerical_library():
    script = "import sys, cavb.cli; sys.exit(bool({'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_progress_counts_in_words_and_promises_no_instant_end(capsys):
    all_reused(1, quiet=False)
    assert capsys.readouterr().err.strip() == "1 fit: 0 run, 1 reused."
    assert (time_left(2), time_left(130)) == ("", ", about 2 min left at this pace")
