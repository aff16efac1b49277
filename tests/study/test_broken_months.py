"""`predict` refuses a month that would give wrong trades, and lets an ordinary one pass."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import cavb_command, small_simulation

import cavb
from cavb.errors import CavbError, DataError
from cavb.live.positions import refuse_misspelt

FRAME = small_simulation().panel.sort("date", "id")
LATEST, EARLIER = date(2022, 12, 31), date(2022, 9, 30)
COLUMNS = FRAME.columns[4:]
stock, dated = pl.col("id"), pl.col("date")


def fit(frame=FRAME, out=None, **options):
    usual = {"model": "ipca", "factors": 2, "end": "2022-06", "val_months": 0, "refit": False}
    return cavb.fit(frame, out, quiet=True, jobs=1, **usual | options)


def changed(month, values, frame=FRAME):
    return frame.with_columns(
        pl.when(dated == month).then(value).otherwise(name).alias(name)
        for name, value in values.items()
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    fit(out=(folder := tmp_path_factory.mktemp("model")))
    return cavb.load_model(folder)


@pytest.fixture(params=["new", "released"])
def either(model, request):
    """A released model has no baseline."""
    return model if request.param == "new" else replace(model, baseline=None)


def some(value, name, share):
    return pl.when(stock % 10 < 10 * share).then(value).otherwise(name)


FAULTS = {
    "zeros": ({"value": 0.0, "beta": 0.0}, "beta, value have the same value for every stock"),
    "a code": ({"reversal": some(7.0, "reversal", 0.3)}, "reversal has one value for 3"),
    "the mean": ({"size": some(pl.mean("size"), "size", 0.4)}, "size has one value for"),
    "blanks": ({"quality": some(None, "quality", 0.4)}, "quality has too few values"),
    "a sign": ({"value": -pl.col("value")}, "value has the opposite sign"),
    "a shuffle": ({"size": pl.col("size").shuffle(1).over("date")}, "size has values that are not"),
    "a row off": ({name: pl.col(name).shift() for name in COLUMNS}, "size, beta.* not these"),
    "some rows off": ({n: some(pl.col(n).shift(), n, 0.3) for n in COLUMNS}, "not these"),
    "a swap": ({"beta": pl.col("value"), "value": pl.col("beta")}, "beta, value have values"),
    "a copy": ({"momentum": pl.col("momentum").shift().over("id")}, "momentum has the same val"),
    "no returns": ({"ret": None}, "ret has too few values"),
    "zero returns": ({"ret": some(0.0, "ret", 0.5)}, "ret has one value for"),
}


@pytest.mark.parametrize("month", [LATEST, EARLIER])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_month_is_refused_by_name(either, fault, month):
    values, words = FAULTS[fault]
    with pytest.raises(DataError, match=f"rows of {month:%Y-%m} .*{words}"):
        either.predict(changed(month, values), check_returns=False)


RATED = FRAME.with_columns(rf=0.003)
ret, cap = pl.col("ret"), pl.col("mktcap")
UNITS = {
    "a year's returns": ({"ret": ret.rolling_sum(12).over("id")}, "longer period"),
    "a day's returns": ({"ret": ret / 4.6}, "shorter period"),
    "a few gross returns": ({"ret": ret + (stock.rank().over("date") <= 5)}, "gross returns"),
    "an annual rate": ({"rf": 0.036}, "rate is 0.036 where it was 0.003"),
    "no rate": ({"rf": 0.0}, "rate is 0 where"),
    "log caps": ({"mktcap": cap.log()}, "market cap moves"),
    "mixed units": ({"mktcap": some(cap * 1000, "mktcap", 0.3)}, "market cap moves"),
    "another currency": ({"mktcap": some(cap * 7, "mktcap", 0.2)}, "market cap moves"),
    "one cap": ({"mktcap": cap * 1000 ** (cap == cap.max().over("date")).cast(int)}, "cap moves"),
}


@pytest.fixture(scope="module")
def screened():
    return fit(RATED, microcaps=False)


@pytest.mark.parametrize("month", [LATEST, EARLIER])
@pytest.mark.parametrize("fault", UNITS)
def test_a_month_in_other_units_is_refused(screened, fault, month):
    values, words = UNITS[fault]
    with pytest.raises(DataError, match=f"rows of {month:%Y-%m} .*{words}"):
        screened.predict(changed(month, values, RATED), check_returns=False)


def test_a_whole_file_in_other_units_is_refused_unless_that_does_no_harm(screened):
    for change, words in ((cap.log(), "market cap moves"), (pl.col("rf") * 12, "risk-free rate")):
        with pytest.raises(DataError, match=words):
            screened.predict(RATED.with_columns(change), check_returns=False)
    thousands = screened.predict(changed(LATEST, {"mktcap": cap * 1000}, RATED))
    assert_frame_equal(thousands.stocks, screened.predict(RATED).stocks)


def test_a_real_fall_in_the_universe_passes_as_the_refusal_says():
    model = fit(fewer := FRAME.filter((dated < LATEST) | (stock % 5 > 0)), end=None)
    with pytest.raises(DataError, match=r"can be ranked.*\n.*--accept 2022-12"):
        model.predict(fewer)
    assert len(model.predict(fewer, accept="2022-12").stocks)


def test_a_flag_says_which_of_the_listed_stocks_are_tradable(model):
    listed, even = model.predict(FRAME).stocks.select("id"), stock % 2 == 0
    expected = model.predict(FRAME, tradable=listed.filter(even)).stocks
    words = pl.when(even).then(pl.lit("Yes")).otherwise(pl.lit("no"))
    for flag in ({"tradable": even}, {"Eligible": even.cast(int)}, {"is_tradeable": words}):
        table = listed.with_columns(**flag, bank=stock % 3 == 0)
        assert_frame_equal(model.predict(FRAME, tradable=table).stocks, expected)
    for table, cause in (
        (listed.with_columns(halted=even), "column halted"),
        (listed.with_columns(tradable=pl.lit("maybe")), "says 'maybe'"),
        (FRAME.select("date", "id"), "several dates"),
    ):
        with pytest.raises(DataError, match=cause):
            model.predict(FRAME, tradable=table)


def test_the_way_back_and_a_sound_panel_give_the_clean_forecasts(either, model):
    broken = changed(LATEST, {"value": 0.0})
    with pytest.raises(DataError, match="To forecast 2022-12 instead, pass --end 2022-11"):
        either.predict(broken)
    expected = model.predict(FRAME, end="2022-11").stocks
    assert_frame_equal(either.predict(broken, end="2022-11").stocks, expected)


def test_only_the_month_that_is_named_is_accepted(model):
    odd = changed(EARLIER, {"value": 0.0})
    assert len(model.predict(odd, accept="2022-09").stocks)
    with pytest.raises(DataError, match="rows of 2022-09"):
        model.predict(odd, accept=["2022-08", "2022-10"])


@pytest.mark.parametrize(
    "kept",
    [
        (dated < LATEST) | (stock % 5 > 0),
        (dated < EARLIER) | (pl.col("size") > -0.5),
        stock % 4 > 0,
        (dated >= date(2022, 6, 1)) & (pl.col("size") > -0.5),
        dated != EARLIER,
    ],
    ids=["latest", "since", "whole", "short file", "a month missing"],
)
def test_a_subset_is_not_ranked_afresh(either, kept):
    with pytest.raises(DataError, match=r"stocks.*\n.*--tradable"):
        either.predict(FRAME.filter(kept))


def test_nor_is_a_wider_universe_or_one_narrowed_by_eligibility():
    with pytest.raises(DataError, match="fitted on had"):
        fit(FRAME.filter(stock % 2 == 0)).predict(FRAME)
    model = fit(screened := FRAME.with_columns(eligible=True))
    assert len(model.predict(changed(LATEST, {"eligible": stock % 6 > 0}, screened)).stocks)
    with pytest.raises(DataError, match="can be ranked"):
        model.predict(changed(LATEST, {"eligible": stock % 3 > 0}, screened))


def test_a_column_that_differs_from_the_fits_throughout_is_refused(model):
    for rows in (FRAME, FRAME.filter(dated >= date(2022, 6, 1))):
        with pytest.raises(DataError, match=r"by value\.|value has the opposite sign"):
            model.predict(rows.with_columns(-pl.col("value")))
    with pytest.raises(DataError, match=r"by reversal\."):  # It has no persistence to go by.
        model.predict(FRAME.with_columns(-pl.col("reversal")))
    for each in (model, replace(model, baseline=None)):
        for value in (0.0, some(None, "beta", 0.5)):
            with pytest.raises(DataError, match="beta has"):
                each.predict(FRAME.with_columns(beta=value))


def test_yearly_updates_late_starts_and_common_values_are_ordinary():
    year = dated.dt.offset_by("3mo").dt.year()  # A new one begins in October.
    frame = FRAME.with_columns(
        yearly=(stock * 7919 + year**3 * stock**2) % 1009,
        late=pl.when(dated.dt.year() > 2020).then(pl.col("beta") ** 2),
        dividend=pl.col("quality").clip(0),
        seasonal=pl.when(dated.dt.month() != 12).then(pl.col("size") ** 2),
    )
    model = fit(frame)
    assert not model.record.dropped
    for each in (model, replace(model, baseline=None)):
        assert len(each.predict(frame).stocks)


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([30, 80]))
def test_two_years_of_ordinary_entry_and_exit_pass(seed, stocks):
    frame = cavb.simulate(stocks=stocks, months=50, characteristics=8, seed=seed).panel
    forecast = fit(frame, end="2020-12", check_returns=False).predict(frame)
    assert forecast.stocks["month"][0] == date(2023, 1, 31)


def test_aligned_rows_are_named_by_their_own_date():
    later = FRAME.drop("ret").with_columns(dated.dt.offset_by("1mo").dt.month_end())
    aligned = later.join(FRAME["date", "id", "ret"], ["date", "id"], "left")
    model = fit(aligned, timing="aligned")
    for values in ({"value": 0.0}, {"ret": None}):
        with pytest.raises(DataError, match=r"rows of 2022-09 .*\n.*--end 2022-07"):
            model.predict(changed(EARLIER, values, aligned))


def test_tradable_stocks_keep_their_forecasts_and_take_all_the_weight(model):
    everything = model.predict(FRAME).stocks
    listed = everything.filter(stock % 2 == 0)
    stocks = model.predict(FRAME, tradable=listed.select("id")).stocks
    assert_frame_equal(stocks.drop("weight"), everything.drop("weight"))
    order, side = listed.sort("forecast")["id"].to_list(), len(listed) // 10
    assert set(stocks.filter(pl.col("weight") > 0)["id"]) == set(order[-side:])
    assert set(stocks.filter(pl.col("weight") < 0)["id"]) == set(order[:side])


def test_a_model_fitted_without_microcaps_holds_none(tmp_path):
    (tmp_path / "fit.toml").write_text("microcaps = false\nmicrocap_share = 0.1")
    fit(out=tmp_path / "model", config=tmp_path / "fit.toml")
    caps = FRAME.filter(date=LATEST).drop_nulls("mktcap").sort("mktcap")
    micro = caps.filter(pl.col("mktcap").cum_sum() <= 0.1 * pl.sum("mktcap"))["id"].implode()
    assert fit().predict(FRAME).stocks.filter(stock.is_in(micro))["weight"].abs().sum() > 0
    for rule in ("deciles", "buffered", "mean_variance"):
        stocks = cavb.predict(tmp_path / "model", FRAME, rule=rule, cost_bps=0).stocks
        assert stocks.filter(stock.is_in(micro))["weight"].abs().sum() == 0 < stocks["weight"].max()
    for frame in (FRAME.drop("mktcap"), changed(LATEST, {"mktcap": 1.0})):
        with pytest.raises(DataError, match="mktcap has"):
            cavb.predict(tmp_path / "model", frame)
    with pytest.raises(CavbError, match="no market caps"):
        fit(FRAME.drop("mktcap"), microcaps=False)


def test_holdings_that_lost_their_zeros_are_refused_even_if_only_one_did(model):
    frame = FRAME.with_columns(id=stock.cast(pl.String).str.zfill(6))
    *kept, lost = frame.filter(date=LATEST).drop_nulls("mktcap")["id"][:10]
    held = pl.DataFrame({"id": [*kept, lost[1:]], "weight": np.full(10, 0.1)})
    for option in ("holdings", "tradable"):
        with pytest.raises(DataError, match=f"id {lost[1:]} .* looks like its {lost}"):
            model.predict(frame, **{option: held})


PANEL_IDS = {
    "000001",
    "600000.SH",
    "IBM",
    "BRK.B",
    "7203",
    "vod.l",
    "Nestlé",
    *(f"S-{n}" for n in range(9)),
}


@pytest.mark.parametrize(
    "written",
    [
        "1",
        "000001.SZ",
        "sz000001",
        "600000",
        "600000.SS",
        "ibm",
        "IBM US Equity",
        "NYSE:IBM",
        "BRK-B",
        "BRKB",
        "7203.T",
        "007203",
        "VOD",
        "NestlÃ©",
    ],
)
def test_another_spelling_of_an_id_is_not_a_stock_that_left(written):
    with pytest.raises(DataError, match=f"id {written} is not in p, and looks like"):
        refuse_misspelt(["S-1", "S-2", written], PANEL_IDS, PANEL_IDS, "the holdings", "p")


def test_stocks_that_left_pass_unless_most_were_never_there():
    known = PANEL_IDS | {"IBM.N"}
    for gone in ("BRK.A", "S-99", "IBMX", "10", "IBM.N"):
        refuse_misspelt(["S-1", "S-2", gone], PANEL_IDS, known, "the holdings", "p")
    with pytest.raises(DataError, match="2 of the 3 ids"):
        refuse_misspelt(["S-1", "X", "Y"], PANEL_IDS, known, "the holdings", "p")


def test_the_command_reads_another_encoding_than_the_fits(model, tmp_path):
    frame = FRAME.filter(dated.dt.year() == 2022).with_columns(id="股" + stock.cast(pl.String))
    held = frame.filter(date=LATEST).drop_nulls("mktcap").select("id", weight=0.01)
    (panel := tmp_path / "panel.csv").write_bytes(frame.write_csv().encode("gbk"))
    (path := tmp_path / "held.csv").write_bytes(held.write_csv().encode("gbk"))
    model.save(tmp_path / "m")
    options = "--holdings", path, "--tradable", path, "--encoding", "gbk", "--out", "next.parquet"
    result = cavb_command("predict", "m", panel, *options, "--rule", "deciles", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert pl.read_parquet(tmp_path / "next.parquet")["id"].to_list() == held["id"].to_list()


def test_a_saved_model_leaves_out_the_past_months_that_a_study_does(tmp_path):
    """Before 2019 there is only one characteristic, which cannot tell three factors apart."""
    frame = FRAME.with_columns(pl.when(dated.dt.year() > 2018).then(pl.col(COLUMNS[1:])))
    window = {"train_months": 54, "val_months": 12, "premium": "expanding", "factors": 3}
    study = cavb.run(frame, models="ipca", quiet=True, jobs=1, **window)
    fit(frame, tmp_path, **window)
    found = cavb.predict(tmp_path, frame, end="2022-11").stocks["forecast"]
    np.testing.assert_allclose(found, study.forecasts.filter(month=LATEST)["forecast"], atol=1e-8)
    released = cavb.load_model(tmp_path)
    released = replace(released, history=replace(released.history, grams=np.zeros(0)))
    assert not np.allclose(released.predict(frame, end="2022-11").stocks["forecast"], found)


def test_returns_that_are_always_wide_are_not_taken_for_gross_ones():
    simulation = cavb.simulate(design="cpz", months=60, seed=0)
    month = simulation.panel["date"].unique().sort()[48]
    fitted = fit(simulation, end=f"{month:%Y-%m}", factors=1)
    assert fitted.predict(simulation).stocks["forecast"].is_finite().sum() == 500
