"""The commands of docs/managers.md take a manager through two months."""

import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from cavb.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "managers.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)


@pytest.mark.slow
def test_the_page_leads_from_a_panel_and_holdings_to_two_trade_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python")[0], {})
    Path("study.toml").write_text(blocks("toml")[0], encoding="utf-8")
    printed = []
    for program, *arguments in map(shlex.split, "".join(blocks("console")).splitlines()):
        if program == "mv":
            shutil.move(*arguments)
        else:
            printed.append(CliRunner().invoke(app, arguments, catch_exceptions=False).output)
    for shown, line in zip(blocks("text")[0].splitlines(), printed[2].splitlines(), strict=False):
        assert shown.split()[:2] == line.split()[:2]
    assert "drifted by the returns of 2022-12" in printed[3]
    assert "core" in printed[0] and Path("study/report.html").exists()
    for month in ("2022-12", "2023-01"):
        trades = pl.read_csv(f"trades-{month}.csv")
        assert all(f"`{column}`" in PAGE for column in trades.columns)
        assert trades["weight"].min() >= 0 and trades["weight"].sum() == pytest.approx(1)
        assert (trades["weight"] - trades["benchmark"]).abs().max() < 0.01 + 1e-8
        assert 1e6 < trades["trade_value"].abs().sum() < 0.3 * 5e7 + 1
