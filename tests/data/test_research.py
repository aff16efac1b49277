"""The ready-made research panels, against panels worked out by hand."""

import numpy as np
import polars as pl
import pytest
from data.made_up import assert_rows, honest_panel, month_end, saved

import cavb
from cavb.errors import DataError, SettingsError

JAN, FEB, MAR = map(month_end, range(3))
RATES = pl.DataFrame({"dateff": [JAN, FEB, MAR], "mktrf": 0.01, "rf": [0.004, 0.005, 0.006]})

GKX = """permno,DATE,mvel1,RET,prc,SHROUT,mve0,beta,sic2
1,20000229,100,0.02,51,2,102,1.1,35
1,20000331,102,0.03,52,2,104,1.2,35
2,20000229,20,-0.6,8,1,8,NA,60
"""
CRSP = """PERMNO,date,SHRCD,EXCHCD,DLSTCD,DLRET,PRC,RET,SHROUT
1,20000131,11,1,,,50,0.01,2000
1,20000229,11,1,,,51,0.02,2000
1,20000331,11,1,,,52,0.03,2000
2,20000131,11,1,,,20,0.04,1000
2,20000229,11,1,552,-0.5,8,-0.6,1000
"""
JKP = """\
id,permno,date,eom,excntry,size_grp,obs_main,exch_main,common,primary_sec,me,sic,ret,ret_exc,\
ret_exc_lead1m,ret_12_1,be_me
1,1,2000-01-28,2000-01-31,USA,mega,1,1,1,1,100,3571,0.014,0.01,0.02,0.3,0.5
1,1,2000-01-28,2000-01-31,USA,mega,0,1,1,1,999,3571,0.9,0.9,0.9,0.9,0.9
1,1,2000-02-29,2000-02-29,USA,mega,1,1,1,1,102,3571,0.025,0.02,0.03,0.4,0.6
2,,2000-01-31,2000-01-31,CAN,nano,1,1,1,1,20,6020,0.1,0.096,-1.003,-0.1,
3,3,2000-01-31,2000-01-31,USA,small,1,1,0,1,30,6020,0.1,0.096,0.2,0.2,0.7
"""
DATA_ML = """,stock_id,date,Pb,Mom_11M_Usd,R1M_Usd,R3M_Usd,R6M_Usd,R12M_Usd
0,13,2000-01-31,0.25,0.5,0.089,0.1,0.2,0.3
1,13,2000-02-29,0.26,0.6,30.2,0.1,0.2,0.3
2,14,2000-01-31,0.75,0.7,-0.04,0.1,0.2,0.3
"""


def test_gkx_is_moved_back_to_the_month_in_which_it_was_known(tmp_path):
    panel = cavb.prepare("gkx", saved(tmp_path, GKX), risk_free=RATES).panel
    assert panel.columns == ["date", "id", "ret", "mktcap", "rf", "eligible", "mvel1", "beta"]
    expected = [
        (JAN, 1, None, 100.0, 0.004, True, 100.0, 1.1),
        (FEB, 1, 0.02, 102.0, 0.005, True, 102.0, 1.2),
        (MAR, 1, 0.03, None, 0.006, False, None, None),
        (JAN, 2, None, 20.0, 0.004, True, 20.0, None),
        (FEB, 2, -0.6, None, 0.005, False, None, None),
    ]
    assert_rows(panel, expected)


def test_gkx_takes_returns_and_delistings_from_crsp(tmp_path):
    path = saved(tmp_path, pl.read_csv(GKX.encode()).drop("RET").write_csv())
    with pytest.raises(DataError, match="--crsp"):
        cavb.prepare("gkx", path)
    with pytest.raises(SettingsError, match="--crsp"):
        cavb.prepare("gkx", saved(tmp_path, GKX, "2021.csv"), min_price=5)
    panel = cavb.prepare("gkx", path, crsp=saved(tmp_path, CRSP, "crsp.csv")).panel
    expected = [
        (JAN, 1, 0.01, 1.1),
        (FEB, 1, 0.02, 1.2),
        (MAR, 1, 0.03, None),
        (JAN, 2, 0.04, None),
        (FEB, 2, 0.4 * 0.5 - 1, None),
    ]
    assert_rows(panel.select("date", "id", "ret", "beta"), expected)


def test_jkp_leads_become_the_next_months_returns(tmp_path):
    panel = cavb.prepare("jkp", saved(tmp_path, JKP)).panel
    assert panel.columns == ["date", "id", "ret", "mktcap", "eligible", "ret_12_1", "be_me"]
    expected = [
        (JAN, 1, None, 100.0, True, 0.3, 0.5),
        (FEB, 1, 0.02, 102.0, True, 0.4, 0.6),
        (MAR, 1, 0.03, None, False, None, None),
        (JAN, 2, None, 20.0, True, -0.1, None),
        (FEB, 2, -1.003, None, False, None, None),
    ]
    assert_rows(panel, expected)


def test_a_prepared_jkp_panel_knows_that_its_returns_are_excess_returns(tmp_path):
    cavb.prepare("jkp", saved(tmp_path, JKP), out=tmp_path / "panel.parquet")
    assert cavb.check(tmp_path / "panel.parquet").checks["known_excess"]
    with pytest.raises(SettingsError, match="would take the rate off twice"):
        cavb.check(tmp_path / "panel.parquet", risk_free=RATES)


def test_jkp_options(tmp_path):
    path = saved(tmp_path, JKP)
    assert set(cavb.prepare("jkp", path, countries="can").panel["id"]) == {2}
    assert set(cavb.prepare("jkp", path, size_groups="mega,large").panel["id"]) == {1}
    assert cavb.prepare("jkp", path, start="2000-03").panel["date"].to_list() == [FEB, MAR]
    assert set(cavb.prepare("jkp", path, end="2000-02").panel["date"]) == {JAN, FEB}
    with pytest.raises(SettingsError, match="no use for risk_free"):  # It would count twice.
        cavb.prepare("jkp", path, risk_free=RATES)
    with pytest.raises(DataError, match="cannot be a characteristic"):
        cavb.prepare("jkp", path, characteristics="ret_exc_lead1m")


def test_data_ml_keeps_its_labels_out(tmp_path):
    panel = cavb.prepare("data_ml", saved(tmp_path, DATA_ML), risk_free=RATES).panel
    assert panel.columns == ["date", "id", "ret", "rf", "eligible", "Pb", "Mom_11M_Usd"]
    expected = [
        (JAN, 13, None, 0.004, True, 0.25, 0.5),
        (FEB, 13, 0.089, 0.005, True, 0.26, 0.6),
        (MAR, 13, 30.2, 0.006, False, None, None),
        (JAN, 14, None, 0.004, True, 0.75, 0.7),
        (FEB, 14, -0.04, 0.005, False, None, None),
    ]
    assert_rows(panel, expected)


def test_a_leak_under_another_name_stops_the_panel_from_being_written(tmp_path):
    frame = honest_panel(stocks=30).rename({"id": "stock_id", "ret": "R1M_Usd"})
    frame, out = frame.with_columns(score="R1M_Usd"), tmp_path / "panel.parquet"
    with pytest.raises(DataError, match="score is a copy"):
        cavb.prepare("data-ml", frame, out=out)
    assert not list(tmp_path.iterdir())
    assert "score" not in cavb.prepare("data-ml", frame, exclude="score").panel
    assert "score" in cavb.prepare("data-ml", frame, trust="score").panel


def test_names_are_never_patterns(tmp_path):
    source = saved(tmp_path, DATA_ML.replace("Pb", "^.*d$").replace("Mom_11M_Usd", "*"))
    for out in (tmp_path / "out.parquet", tmp_path / "out.csv"):
        assert "2 characteristics" in repr(cavb.prepare("data-ml", source, out=out))
        assert [c["name"] for c in cavb.check(out).checks["characteristics"]] == ["^.*d$", "*"]


def jkp_panel(stocks, source_crsp=0):
    frame = honest_panel(stocks=stocks, months=3).rename({"date": "eom", "ret": "ret_exc_lead1m"})
    return frame.with_columns(source_crsp=source_crsp)


def with_leads(frame, leads):
    """The first stocks' returns for February replaced."""
    return frame.with_columns(
        frame["ret_exc_lead1m"].clone().scatter(range(0, 3 * len(leads), 3), leads)
    )


def february_returns(frame):
    return cavb.prepare("jkp", frame).panel.filter(date=FEB)["ret"].to_numpy()


def test_jkp_returns_from_compustat_are_clipped_at_their_months_percentiles():
    frame = with_leads(jkp_panel(2_500), [250.0])
    leads = frame.filter(eom=JAN)["ret_exc_lead1m"].to_numpy()
    expected = leads.clip(*np.quantile(leads, [0.001, 0.999]))
    np.testing.assert_allclose(february_returns(frame), expected)


def test_a_prepared_panel_names_the_options_for_its_side_columns():
    assert "-column" not in repr(cavb.prepare("jkp", jkp_panel(40)))
    frame = jkp_panel(40).with_columns(
        dolvol_126d=1e5 * 1.1 ** (pl.col("id") % 40), FF49=pl.col("id") % 4
    )
    prepared = cavb.prepare("jkp", frame, characteristics="dolvol_126d,ff49")
    assert repr(prepared).endswith(": --sector-column FF49 --volume-column dolvol_126d")
    check = cavb.check(prepared.panel, sector_column="FF49", volume_column="dolvol_126d")
    assert check.checks["sides"]["sectors"]["sectors"] == 4


def test_a_small_jkp_month_is_clipped_only_where_it_is_wild():
    frame = with_leads(jkp_panel(40), [60.0, 250.0, -0.999, 0.9])
    leads = frame.filter(eom=JAN)["ret_exc_lead1m"].to_numpy()
    np.testing.assert_allclose(february_returns(frame), [0.9, 0.9, leads[3:].min(), *leads[3:]])
    assert "Recoded 3 cells" in repr(cavb.prepare("jkp", frame))
    unflagged = frame.drop("source_crsp").with_columns(pl.col("id") + 300_000_000)
    assert february_returns(unflagged).max() == 0.9
    assert february_returns(with_leads(jkp_panel(40, source_crsp=1), [6.0]))[0] == 6


def test_no_form_of_jkps_own_return_is_a_characteristic():
    names = ["ret_exc_wins", "RET_LOCAL", "ret_overnight_local", "ret_1_0"]
    frame = jkp_panel(6).with_columns(pl.col("value").alias(name) for name in names)
    assert cavb.prepare("jkp", frame).panel.columns[4:] == ["size", "value", "ret_1_0"]
