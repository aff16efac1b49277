"""Open Source Asset Pricing with CRSP, against panels worked out by hand."""

import re
from math import log

import numpy as np
import polars as pl
import pytest
from data.made_up import assert_rows, load, month_end, saved

import cavb
from cavb.errors import DataError, SettingsError
from cavb.settings.study import StudySettings
from cavb.study.schedule import rolling_splits

JAN, FEB, MAR = map(month_end, range(3))

# 1 lives on, and pays two dividends in February. 2 is bought out in February. 3 (Nasdaq) and
# 4 (AMEX) fail with no delisting return. 5 is a fund. 6 is a penny stock with missing returns.
LEGACY = """PERMNO,date,SHRCD,EXCHCD,COMNAM,DLSTCD,DIVAMT,DLRET,PRC,RET,SHROUT
1,2000-01-31,11,1,"ONE, INC",,,,50,0.01,2000
1,2000-02-29,11,1,"ONE, INC",,0.1,,-51,0.02,2000
1,2000-02-29,11,1,"ONE, INC",,0.2,,-51,0.02,2000
1,2000-03-31,11,1,"ONE, INC",100,,A,52,0.03,2000
2,2000-01-31,10,1,TWO,,,,20,C,1000
2,2000-02-29,10,1,TWO,233,,0.1,21,0.05,1000
3,2000-01-31,11,3,THREE,,,,8,-0.1,5000
3,2000-02-29,,,,574,,S,,,
4,2000-01-31,11,2,FOUR,,,,6,-0.2,500
4,2000-02-29,11,2,FOUR,560,,-55,3,-0.5,500
5,2000-01-31,73,1,FUND,,,,10,0.01,100
5,2000-02-29,73,1,FUND,,,,10,0.01,100
6,2000-01-31,11,33,SIX,,,,2,-66,100
6,2000-02-29,11,3,SIX,,,,0,-99,100
"""
CIZ = """\
PERMNO,MthCalDt,ShareType,SecurityType,SecuritySubType,USIncFlg,IssuerType,PrimaryExch,\
ConditionalType,TradingStatusFlg,MthDelFlg,MthPrc,MthCap,MthRet,DelRet
1,2000-01-31,NS,EQTY,COM,Y,CORP,N,RW,A,N,50,100000,0.01,
1,2000-02-29,NS,EQTY,COM,Y,CORP,N,RW,A,N,51,102000,0.02,
1,2000-03-31,NS,EQTY,COM,Y,CORP,N,RW,A,N,52,104000,0.03,
2,2000-01-31,NS,EQTY,COM,Y,ACOR,N,RW,A,N,20,20000,,
2,2000-02-29,NS,EQTY,COM,Y,ACOR,N,RW,A,A,21,21000,0.155,0.1
3,2000-01-31,NS,EQTY,COM,Y,CORP,Q,RW,A,N,8,40000,-0.1,
3,2000-02-29,N/A,N/A,UNK,,,X,N/A,D,A,,,-0.55,-0.55
4,2000-01-31,NS,EQTY,COM,Y,CORP,A,RW,A,N,6,3000,-0.2,
4,2000-02-29,NS,EQTY,COM,Y,CORP,A,RW,D,N,3,1500,-0.675,-0.35
5,2000-01-31,NS,FUND,ETF,Y,ACOR,N,RW,A,N,10,1000,0.01,
5,2000-02-29,NS,FUND,ETF,Y,ACOR,N,RW,A,N,10,1000,0.01,
6,2000-01-31,NS,EQTY,COM,Y,CORP,Q,NW,A,N,2,200,,
"""
SIGNALS = """permno,yyyymm,BM,Accruals,DivInit
1,200001,0.5,-0.01,0
1,200002,0.6,inf,1
2,200001,0.7,,0
2,200002,0.7,,0
2,200003,0.7,,0
3,200001,0.8,0.03,1
4,200001,0.9,0.04,0
5,200001,1.0,0.05,0
6,200001,,0.06,0
"""
SIGNAL_DOC = """Acronym,Cat.Signal,Cat.Form,Sign,Filter,Notes
Accruals,Predictor,continuous,-1.0,abs(prc)>5,"Two
lines, and ""quotes""."
BM,Predictor,continuous,1.0,,
DivInit,Predictor,discrete,1.0,"shrcd%in%c(10,11)",
Roa,Placebo,continuous,,,
"""
FRENCH = "From a CRSP database.\n\n,Mkt-RF,RF\n200001, 1, 0.40\n200002, 1, 0.50\n200003, 1, 0.60\n"
NOTHING = (None,) * 5
EXPECTED = [
    (JAN, 1, 0.01, 100.0, 0.004, True, -0.01, 0.5, -log(50), -log(100), -0.01),
    (FEB, 1, 0.02, 102.0, 0.005, True, None, 0.6, -log(51), -log(102), -0.02),
    (MAR, 1, 0.03, None, 0.006, False, *NOTHING),
    (JAN, 2, None, 20.0, 0.004, True, None, 0.7, -log(20), -log(20), None),
    (FEB, 2, 1.05 * 1.1 - 1, None, 0.005, False, *NOTHING),
    (JAN, 3, -0.1, 40.0, 0.004, True, 0.03, 0.8, -log(8), -log(40), 0.1),
    (FEB, 3, -0.55, None, 0.005, False, *NOTHING),
    (JAN, 4, -0.2, 3.0, 0.004, True, 0.04, 0.9, -log(6), -log(3), 0.2),
    (FEB, 4, 0.5 * 0.65 - 1, None, 0.005, False, *NOTHING),
    (JAN, 6, None, 0.2, 0.004, True, 0.06, None, -log(2), -log(0.2), None),
]


@pytest.fixture
def prepare(tmp_path):
    def run(signals=None, crsp=LEGACY, **options):
        companions = {
            "crsp": saved(tmp_path, crsp, "crsp.csv"),
            "risk_free": saved(tmp_path, FRENCH, "french.csv"),
            "signal_doc": saved(tmp_path, SIGNAL_DOC, "SignalDoc.csv"),
        }
        signals = signals or saved(tmp_path, SIGNALS, "signed_predictors_dl_wide.csv")
        return cavb.prepare("osap", signals, **companions | options)

    return run


@pytest.mark.parametrize("crsp", [LEGACY, CIZ], ids=["legacy", "CIZ"])
def test_the_panel_matches_longhand(crsp, prepare, tmp_path):
    panel = prepare(crsp=crsp, out=tmp_path / "panel.parquet").panel
    assert panel.columns[6:] == ["Accruals", "BM", "Price", "Size", "STreversal"]
    assert_rows(panel, EXPECTED)
    february = load(tmp_path / "panel.parquet").panel.returns[:5]
    np.testing.assert_allclose(february, [0.015, 0.15, -0.555, -0.68, np.nan], rtol=1e-6)


def test_a_folder_of_unsigned_signals_gives_the_same_panel(prepare, tmp_path):
    wide = pl.read_csv(SIGNALS.encode()).with_columns(-pl.col("Accruals"))
    (folder := tmp_path / "Predictors").mkdir()
    for name in wide.columns[2:]:
        padded = pl.col("permno").cast(str).str.zfill(5)
        wide.select(padded, "yyyymm", name).drop_nulls().write_csv(folder / f"{name}.csv")
    assert_rows(prepare(folder).panel, EXPECTED)


@pytest.mark.parametrize(
    ("rule", "returns"),
    [
        ("flat", [0.155, -0.3, 0.5 * 0.7 - 1]),
        ("reported", [0.155, -0.5]),
        ("ignore", [0.05, -0.5]),
    ],
)
def test_delisting_rules(rule, returns, prepare):
    panel = prepare(delisting=rule).panel.filter(pl.col("date") == FEB, pl.col("id") > 1)
    assert panel["ret"].to_list() == pytest.approx(returns)


def test_a_delisting_return_that_is_also_in_ret_counts_once(prepare):
    panel = prepare(crsp=LEGACY.replace("0.1,21,0.05", "0.1,21,0.1")).panel
    assert panel.filter(id=2, date=FEB)["ret"].item() == 0.1


@pytest.mark.parametrize(
    ("options", "eligible"),
    [
        ({"min_price": 6}, [1, 2, 3]),
        ({"min_size_percentile": 20}, [1, 3]),  # NYSE caps of 20 and 100 put the floor at 36.
        ({"min_size_percentile": 20, "min_price": 30}, [1]),
        ({"exchanges": "NYSE,amex"}, [1, 2, 4]),
        ({"min_coverage": 0.7}, [1, 3, 4]),
    ],
)
def test_screens_apply_when_the_portfolio_is_formed(options, eligible, prepare):
    panel = prepare(**options).panel
    assert panel.filter("eligible", date=JAN)["id"].to_list() == eligible
    assert panel.filter(date=FEB)["id"].to_list() == eligible  # Each keeps its next return.


def test_signals_can_be_chosen(prepare):
    assert prepare(characteristics="divinit,size").panel.columns[6:] == ["DivInit", "Size"]
    assert prepare(exclude="BM,Price").panel.columns[6:] == ["Accruals", "Size", "STreversal"]
    assert prepare(best_covered=3).panel.columns[6:] == ["BM", "Price", "Size"]
    early = prepare(best_covered=3, judge_months=1).panel  # Accruals ties with BM in January.
    assert early.columns[6:] == ["Accruals", "Price", "Size"]


def test_every_row_is_accounted_for(prepare):
    assert "\n".join(prepare().notes).count("Left out") == 6
    for line in (
        "Read 14 rows from crsp.csv.",
        "  Left out 1 row: exact repeats of a stock-month.",
        "  Left out 3 rows: delisted during the month.",
        "  Left out 2 rows: not common stock.",
        "  Left out 1 row: no price.",
        "  Left out 1 row: no signal.",
        "  Left out 3 rows: no eligible CRSP row.",
        "6 rows went into the prepared panel.",
    ):
        assert line in prepare().notes


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"crsp": LEGACY.replace("DLRET", "X")}, DataError, "--delisting ignore"),
        ({"crsp": LEGACY.replace("-51,0.02", "-51,0.07", 1)}, DataError, "different returns"),
        ({"crsp": LEGACY.replace(",0.1,21", ",-1.2,21")}, DataError, "below -100%"),
        ({"crsp": LEGACY.replace("2000-", "1996-")}, DataError, "No stock is eligible"),
        ({"crsp": re.sub(r'INC",\d*,', 'INC",233,', LEGACY)}, DataError, "month after month"),
        ({"min_price": 500}, DataError, "No stock is eligible.*price not above"),
        ({"exclude": "MB"}, SettingsError, "No file has a signal 'MB'"),
        ({"countries": "USA"}, SettingsError, "not a known setting of the source osap"),
    ],
)
def test_refusals(options, error, message, prepare):
    with pytest.raises(error, match=message):
        prepare(**options)


def test_the_papers_recipe_gives_96_signals_and_13_windows(tmp_path):
    rng, stocks, months = np.random.default_rng(0), 12, 12 * 46
    dates = [month_end(t, year=1978) for t in range(months)] * stocks
    keys = pl.DataFrame({"permno": np.repeat(np.arange(stocks), months), "date": dates})
    crsp = keys.with_columns(
        shrcd=11, exchcd=1, dlret=None, dlstcd=None, prc=4 + pl.col("permno"), shrout=1000
    ).with_columns(ret=rng.normal(0.01, 0.1, len(keys)))
    values = rng.normal(size=(len(keys), 110))
    values[:, 0] = values[:, 0] > 0
    # Signals 1 to 16 are the worst covered before 2000, and the best covered overall.
    early = keys["date"].dt.year().to_numpy() < 2000
    values[early & (rng.random(len(keys)) < 0.2), 1:17] = np.nan
    values[~early & (rng.random(len(keys)) < 0.5), 17:] = np.nan
    signals = keys.hstack(pl.DataFrame(values, schema=[f"s{i:03d}" for i in range(110)]))
    rates = keys.select(pl.col("date").unique(), rf=0.003)
    out = tmp_path / "paper.parquet"
    cavb.prepare("osap", signals, crsp=crsp, risk_free=rates, paper=True, out=out)

    loaded = load(out)
    wanted = {f"s{i:03d}" for i in range(17, 110)} | {"Price", "Size", "STreversal"}
    assert set(loaded.panel.names) == wanted
    assert loaded.checks["months"] == {"first": "1980-01", "last": "2022-12"}
    assert loaded.panel.ids.tolist() == [str(permno) for permno in range(3, 12)]
    assert len(rolling_splits(loaded.panel, StudySettings())) == 13


def february(prepared, permno):
    return prepared.panel.filter(id=permno, date=FEB)["ret"].item()


def ciz_delisting(flag, reason, action=""):
    """Nasdaq's stock 3 loses 10% up to its last trade in February."""
    rows = pl.read_csv(CIZ.encode(), infer_schema=False).drop("DelRet")
    last = (pl.col("PERMNO") == "3") & (pl.col("MthCalDt") == "2000-02-29")
    return rows.with_columns(
        MthRet=pl.when(last).then(pl.lit("-0.1")).otherwise("MthRet"),
        MthDelFlg=pl.when(last).then(pl.lit(flag)).otherwise("MthDelFlg"),
        DelReasonType=pl.lit(reason),
        DelActionType=pl.lit(action),
    ).write_csv()


@pytest.mark.parametrize(
    ("flags", "rule", "loss"),
    [
        (("M", "BKPY"), "exchange", -0.55),
        (("M", "LP", "GDR"), "flat", -0.3),
        (("M", "UNAV", "GDR"), "exchange", -0.55),
        (("M", "UNAV", "MER"), "exchange", 0),
        (("M", "BKPY"), "reported", 0),
        (("M", "BKPY"), "ignore", 0),
        (("A", "BKPY"), "exchange", 0),
    ],
)
def test_ciz_gets_a_loss_only_for_a_failure_with_no_payoff(flags, rule, loss, prepare):
    prepared = prepare(crsp=ciz_delisting(*flags), delisting=rule)
    assert february(prepared, 3) == pytest.approx(0.9 * (1 + loss) - 1)


def test_ciz_must_say_why_a_stock_with_no_payoff_left(prepare):
    with pytest.raises(DataError, match=r"permno 3.*\n.*DelReasonType"):
        prepare(crsp=ciz_delisting("M", ""))


@pytest.mark.parametrize(
    ("dates", "loss"),
    [
        ({"DLPDT": "20000211"}, -0.55),
        ({"DLPDT": "20000211", "DLSTDT": "20000211"}, -0.55),
        ({"DLPDT": "20000214", "DLSTDT": "20000211"}, 0),
        ({"DLPDT": "20000214", "ALTPRCDT": "20000211"}, 0),
        ({"DLPDT": "20000214", "NEXTDT": "20000214"}, 0),
        ({"DLPDT": "20000315"}, 0),
    ],
)
def test_a_part_month_return_is_not_a_payoff(dates, loss, prepare):
    rows = pl.read_csv(LEGACY.replace("574,,S", "574,,-0.1").encode(), infer_schema=False)
    third = pl.when(pl.col("DLSTCD") == "574")
    rows = rows.with_columns(third.then(pl.lit(day)).alias(name) for name, day in dates.items())
    assert february(prepare(crsp=rows.write_csv()), 3) == pytest.approx(0.9 * (1 + loss) - 1)


@pytest.mark.parametrize("extra", [{"mktcap_lag": 1}, {}], ids=["whole", "trimmed"])
def test_tidyfinance_counts_single_shares(extra, prepare):
    ciz = pl.read_csv(CIZ.encode()).filter(pl.col("PERMNO").is_in([1, 3, 6]))
    tidy = ciz.select(
        permno="PERMNO",
        date=pl.col("MthCalDt").str.replace(r"\d\d$", "01"),
        ret="MthRet",
        shrout=1000 * pl.col("MthCap") / pl.col("MthPrc"),
        prc="MthPrc",
        primaryexch="PrimaryExch",
        **extra,
    )
    panels = [prepare(crsp=c.write_csv(), exchanges="nasdaq").panel for c in (tidy, ciz)]
    assert_rows(panels[0], panels[1].rows())
    assert panels[0].filter("eligible")["mktcap"].to_list() == pytest.approx([40, 0.2])


@pytest.mark.parametrize(
    ("name", "columns", "options", "sign", "note"),
    [
        ("signed_predictors_dl_wide", ["Accruals"], {}, 1, ""),
        ("unsigned", ["Accruals", "BM"], {}, -1, "SignalDoc's sign"),
        ("Accruals", ["Accruals"], {}, -1, "SignalDoc's sign"),
        ("Accruals", ["Accruals"], {"signs": "signed"}, 1, ""),
        ("Accruals", ["Accruals"], {"signal_doc": None}, 1, "keeps the sign"),
        ("mine", ["Accruals"], {}, 1, "Kept the sign of Accruals"),
        ("mine", ["Accruals", "BM"], {"signs": "unsigned"}, -1, "SignalDoc's sign"),
    ],
)
def test_signs_never_follow_from_the_number_of_columns(
    name, columns, options, sign, note, prepare, tmp_path
):
    signals = pl.read_csv(SIGNALS.encode()).select("permno", "yyyymm", *columns)
    signals.write_csv(path := tmp_path / f"{name}.csv")
    prepared = prepare(path, **options)
    assert prepared.panel["Accruals"][0] == pytest.approx(-0.01 * sign)
    assert note in repr(prepared)


def test_crsp_and_signals_in_another_encoding(prepare, tmp_path):
    signals = saved(tmp_path, SIGNALS.replace("BM", "BMé").encode("cp1252"), "signed.csv")
    crsp = LEGACY.replace("TWO", "DEUXIÈME").encode("cp1252")
    assert "BMé" in prepare(signals, crsp, encoding="cp1252", characteristics="BMé").panel
