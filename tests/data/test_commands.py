import json
import re

import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, saved
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.errors import SettingsError

DATA_ML = honest_panel().rename({"id": "stock_id", "ret": "R1M_Usd"})


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_check_shows_the_timing_and_accounts_for_every_row(tmp_path):
    frame = honest_panel().with_columns(flag=pl.col("value") > 0, eligible=pl.col("id") > 10_001)
    path = saved(tmp_path, pl.concat([frame, frame.head(2)]).write_csv() + "\n")
    text = command("check", path, "--end", "2000-12")
    earned = frame.filter(id=10_002)["ret"][11]
    assert re.search(
        r"id 10002 dated 2000-11 .* over 2000-12, " + re.escape(f"{earned:+.2%}"), text
    )
    assert re.search(r"flag +100.0% +2000-02 +binary", text)
    assert re.search(r"2000 +5 to 5 +100.0% +100.0%", text)

    checks = json.loads(command("check", path, "--end", "2000-12", "--json"))
    assert checks["rows_read"] == 87
    assert checks["rows_dropped"] == {
        "empty": 1,
        "outside --start and --end": 12,
        "exact repeats of a stock-month": 2,
    }
    assert {fate: n for fate, n in checks["rows_used"].items() if n} == {
        "paired with a return": 55,
        "not eligible": 12,
        "too late to predict a return": 5,
    }


def test_prepare_writes_a_panel_that_carries_its_notes(tmp_path):
    source = saved(tmp_path, DATA_ML.write_csv(), "data_ml.csv")
    for name in ("panel.csv", "panel.parquet", "panel.parquet"):
        text = command("prepare", "data-ml", source, "--out", tmp_path / name, "--exclude", "size")
        assert "84 eligible rows of 6 stocks, 2000-01 to 2001-02, with 1 characteristic," in text
    assert_same_panel(load(tmp_path / "panel.csv").panel, load(tmp_path / "panel.parquet").panel)
    assert "Read 84 rows from data_ml.csv." in command("check", tmp_path / "panel.parquet")


def test_prepare_replaces_no_file_but_its_own(tmp_path):
    source, other = tmp_path / "data_ml.parquet", tmp_path / "other.parquet"
    for path, message in ((source, "would change the input"), (other, "already exists")):
        DATA_ML.write_parquet(path)
        with pytest.raises(SettingsError, match=message):
            cavb.prepare("data-ml", source, out=path)
        assert pl.read_parquet(path).equals(DATA_ML)
