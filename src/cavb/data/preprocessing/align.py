"""Pair what was known when a month began with the return earned in it, and build the panel."""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from cavb.data.io.limits import MAX_MONTHS, refuse_above
from cavb.data.preprocessing.ranks import NO_SECTOR, rank_months
from cavb.data.preprocessing.raw import RawValues
from cavb.data.preprocessing.sides import side_arrays
from cavb.data.schema.plain import PlainPanel
from cavb.errors import DataError
from cavb.months import month_label
from cavb.panel import Panel
from cavb.panel.monthly import monthly_moments
from cavb.settings.data import SIDES, DataSettings
from cavb.words import counted


def build_panel(
    plain: PlainPanel, pairs: pl.DataFrame, months: range, within_sectors: bool = False
) -> Panel:
    """The panel of the `pairs` and `months` that `pair_rows` found."""
    ids, pairs = _in_panel_order(pairs)
    offsets = np.searchsorted(pairs["month"].to_numpy(), np.arange(months.start, months.stop + 1))
    columns = [column.to_numpy() for column in plain.characteristics]
    rows, sectors = pairs["row"].to_numpy(), _sector_codes(pairs) if within_sectors else None
    characteristics, profile, coverage = rank_months(columns, rows, offsets, sectors)
    returns = pairs["excess"].to_numpy()
    with threadpool_limits(1):  # The number of BLAS threads changes the last bits of a sum.
        moments = monthly_moments(characteristics, returns, offsets)
    rates = pairs.group_by("month").agg(pl.col("rf").median()).drop_nulls()
    risk_free = np.zeros(len(months), np.float32)
    risk_free[rates["month"].to_numpy() - months.start] = rates["rf"].to_numpy()
    return Panel(
        first_month=months.start,
        names=tuple(plain.characteristics.columns),
        ids=ids["id"].cast(pl.String).to_numpy().astype(str),
        offsets=offsets,
        stocks=pairs["stock"].cast(pl.Int32).to_numpy(),
        characteristics=characteristics,
        returns=returns,
        risk_free=risk_free,
        macro=np.zeros((len(months), 0), np.float32),
        portfolios=np.zeros((len(months), 0), np.float32),
        observed_factors=np.zeros((len(months), 0), np.float32),
        profile=profile,
        moments=moments,
        coverage=coverage,
        **side_arrays(pairs),
    )


def raw_values(plain: PlainPanel, pairs: pl.DataFrame) -> RawValues:
    """What `build_panel` ranks, row for row."""
    columns = [column.to_numpy() for column in plain.characteristics]
    return RawValues(
        columns, _in_panel_order(pairs.select("month", "id", "row"))[1]["row"].to_numpy()
    )


def pair_rows(
    plain: PlainPanel, settings: DataSettings, ahead: bool = False
) -> tuple[pl.DataFrame, range]:
    """The stocks that could be bought for each return month, and the calendar months covered.

    `row` points at a pair's characteristics in `plain`. Whether a stock goes on to report a
    return has no say in whether it is here: its `excess` is null if it does not. The months end
    with the last return or, if `ahead`, with the month that the last characteristics predict.
    """
    sides = (side for side in SIDES if side in plain.keys)
    universe = (
        plain.keys.with_row_index("row")
        .filter(pl.col("eligible") & plain.described)
        .select("row", "id", "mktcap", *sides, month=pl.col("month") + settings.lag)
    )
    first, last = settings.bounds
    earned = plain.keys.filter(pl.col("ret").is_not_null(), pl.col("month").is_between(first, last))
    pairs = universe.filter(pl.col("month").is_between(first, last + settings.lag * ahead)).join(
        _excess_returns(earned, plain), on=["month", "id"], how="left"
    )
    if ahead and pairs.is_empty():
        raise DataError(
            f"{plain.name} has no stock with characteristics since {settings.start}.\n"
            "Give a panel that reaches the model's last month, or later."
        )
    if not ahead and pairs["excess"].is_null().all():
        bounded = "Widen --start and --end, or check" if settings.start or settings.end else "Check"
        raise DataError(
            f"{plain.name} has no stock with both characteristics and the return they are to "
            f"predict.\n{bounded} that its rows are monthly and its ids persist between months."
        )
    months = range(
        pairs["month"].to_numpy().min(), (pairs if ahead else earned)["month"].to_numpy().max() + 1
    )
    remedy = "Correct any stray date, or narrow the study with --start and --end."
    refuse_above(MAX_MONTHS, len(months), plain.name, "months from first to last", remedy)
    return pairs.filter(pl.col("month") < months.stop), months


def _excess_returns(earned: pl.DataFrame, plain: PlainPanel) -> pl.DataFrame:
    """Returns less the risk-free rate of the month in which they are earned."""
    if plain.keys["rf"].is_null().all():
        return earned.select("month", "id", "rf", excess="ret")
    earned = earned.with_columns(pl.col("rf").fill_null(pl.col("rf").median().over("month")))
    missing = earned.filter(pl.col("rf").is_null())["month"].unique().sort()
    if len(missing):
        raise DataError(
            f"{plain.name} has returns but no risk-free rate in {counted(len(missing), 'month')} "
            f"(first: {month_label(missing[0])}).\n"
            "Fill in the rate, or leave those months out with --start and --end."
        )
    return earned.select("month", "id", "rf", excess=pl.col("ret") - pl.col("rf"))


def _in_panel_order(pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The ids in order, and the pairs by month and by `stock`, which is a place among the ids."""
    ids = _ordered_ids(pairs["id"])
    codes = ids["id"].to_physical().to_numpy()
    places = np.zeros(int(codes.max(initial=0)) + 1, np.uint32)
    places[codes] = np.arange(len(ids))
    stocks = places[pairs["id"].to_physical().to_numpy()]
    order = pl.Series(pairs["month"].to_numpy().astype(np.int64) << 32 | stocks).arg_sort()
    return ids, pairs.drop("id").with_columns(stock=stocks)[order]


def _sector_codes(pairs: pl.DataFrame) -> np.ndarray:
    return pairs["sectors"].to_physical().cast(pl.Int32).fill_null(NO_SECTOR).to_numpy()


def _ordered_ids(ids: pl.Series) -> pl.DataFrame:
    """Two ids keep their order whatever other ids there are, and however numbers are padded."""
    bare = pl.col("id").cast(pl.String).str.strip_chars_start("0")
    return ids.unique().to_frame().sort(bare.str.len_bytes(), bare, "id")
