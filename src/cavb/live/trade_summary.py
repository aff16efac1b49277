"""A trade list in a few printed lines, with the answer first."""

from collections.abc import Iterator

import polars as pl

from cavb.words import counted, listed

_SHOWN = 5
# Each measure's name in print, and its format.
_MEASURES = {
    "volatility": ("volatility", ".1%"),
    "tracking_error": ("tracking error", ".1%"),
    "beta": ("beta", "z.2f"),
    "leverage": ("leverage", ".2f"),
    "names": ("names", ",.0f"),
}


def headline(title: str, trades: pl.DataFrame, costs: pl.DataFrame) -> str:
    """How much to trade, and what that costs."""
    made = trades.filter(pl.col("trade") != 0)
    if made.is_empty():
        return f"{title}: no trades."
    bought, sold = (_amount(made.filter(sign * pl.col("trade") > 0)) for sign in (1, -1))
    kinds = costs.filter(pl.col("cost") > 0, pl.col("kind") != "borrowing")["kind", "cost"]
    parts = listed([f"{kind} {10_000 * cost:.1f}" for kind, cost in kinds.iter_rows()])
    money = f" ({made['cost_value'].sum():,.0f})" if "cost_value" in made else ""
    fee = costs.filter(kind="borrowing")["cost"].item()
    return (
        f"{title}: {counted(len(made), 'trade')}. Buy {bought} of the capital and sell {sold}.\n"
        f"They cost {10_000 * made['cost'].sum():.1f} bps{money}{': ' + parts if parts else ''}."
        + (f" Borrowing costs {10_000 * fee:.1f} bps a month." if fee else "")
    )


def details(
    trades: pl.DataFrame, limits: pl.DataFrame, risk: pl.DataFrame, exposures: pl.DataFrame
) -> Iterator[str]:
    """The risk before and after, the limits that bind, and the largest trades."""
    changes = [
        f"{_MEASURES[name][0]} {before:{_MEASURES[name][1]}} to {after:{_MEASURES[name][1]}}"
        for name, before, after in risk.iter_rows()
        if name in _MEASURES
    ]
    yield f"Before and after: {listed(changes)}."
    tilts = exposures.filter(pl.col("group").is_in(["characteristic", "sector"])).head(3)
    if largest := [
        f"{'sector ' if group == 'sector' else ''}{name} {before:+z.2f} to {after:+z.2f}"
        for group, name, before, after in tilts.iter_rows()
        if round(before, 2) or round(after, 2)
    ]:
        yield f"Largest exposures: {listed(largest)}."
    reached = limits.filter(pl.col("binding") > 0)["limit", "binding"].rows()
    if binding := [name if count == 1 else f"{name} ({count:,})" for name, count in reached]:
        yield f"Limits that bind: {listed(binding, most=12)}."
    if len(made := trades.filter(pl.col("trade") != 0).head(_SHOWN)):
        money = [pl.col("trade_value").round().cast(pl.Int64)] if "trade_value" in made else []
        shown = made.select(
            pl.col("id").cast(str), "side", "trade", "weight", *money, "^volume_share$"
        )
        yield f"The largest trades:\n{as_text(shown, thousands_separator=',')}"


def as_text(table: pl.DataFrame, thousands_separator: str | None = None) -> str:
    with pl.Config(
        tbl_hide_dataframe_shape=True,
        tbl_hide_column_data_types=True,
        float_precision=4,
        fmt_str_lengths=50,
        thousands_separator=thousands_separator,
    ):
        return str(table)


def _amount(trades: pl.DataFrame) -> str:
    money = f" ({trades['trade_value'].abs().sum():,.0f})" if "trade_value" in trades else ""
    return f"{trades['trade'].abs().sum():.1%}{money}"
