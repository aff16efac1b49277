"""How often the audit refuses a leak, and how often an honest panel.

    python benchmarks/audit.py [--draws 20] [--seed 0] [REAL_PANEL ...]

Each leak is one column, built from a panel's own returns and added to a random sample of its
stocks and months. Each filter keeps the cheaper half of such a sample.
The panels are simulated ones and any real ones that are named.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import cavb
from cavb.errors import DataError

# Stocks and months.
SIZES = ((100, 24), (40, 60), (150, 96), (600, 144))
RET, NOISE = pl.col("ret"), pl.col("noise")
YEAR, QUARTER = pl.col("date").dt.year(), pl.col("date").dt.quarter()
LOG_PRICE = pl.col("log_price")
NEXT = RET.shift(-1).over("id")
LAST_YEAR = pl.col("date") > pl.col("date").max().dt.offset_by("-1y")
FISCAL_YEAR = (12 * YEAR + pl.col("date").dt.month() + pl.col("stock") % 12) // 12


def forward(months: int) -> pl.Expr:
    return (LOG_PRICE.shift(-months) - LOG_PRICE).over("id")


def partly(where: pl.Expr, leak: pl.Expr = NEXT) -> pl.Expr:
    return pl.when(where).then(leak).otherwise(NOISE / 10)


LEAKS = {
    "The next return": NEXT,
    "The next return, under twice as much noise": NEXT + 2 * RET.std() * NOISE,
    "The next return, in a tenth of the stocks": partly(pl.col("stock") % 10 == 0, 3 * NEXT),
    "The next return, in a twentieth of the rows": partly(pl.col("chance") < 0.05),
    "The next return, in the last year": partly(LAST_YEAR, 3 * NEXT),
    "The next return with as much noise, in the last year": partly(LAST_YEAR, NEXT + NOISE / 10),
    "The return two months ahead": RET.shift(-2).over("id"),
    "A 3-month forward return": forward(3),
    "A 12-month forward return with as much noise": forward(12) + forward(12).std() * NOISE,
    "A 36-month forward return": forward(36),
    "A centred 13-month mean return": RET.rolling_mean(13, center=True).over("id"),
    "The calendar year's return": RET.sum().over("id", YEAR),
    "The calendar quarter's return": RET.sum().over("id", YEAR, QUARTER),
    "The whole sample's mean return": RET.mean().over("id"),
    "Next month's price": LOG_PRICE.shift(-1).over("id").exp(),
    "The quarter's last price": LOG_PRICE.last().over("id", YEAR, QUARTER).exp(),
    "December's price": LOG_PRICE.last().over("id", YEAR).exp(),
    "A noisy book value over December's price": (
        (NOISE.first() / 3 - LOG_PRICE.last()).over("id", YEAR).exp()
    ),
    "The last price of each firm's own fiscal year": LOG_PRICE.last().over("id", FISCAL_YEAR),
    "Prices interpolated between Decembers": (
        pl.when(pl.col("date").dt.month() == 12).then(LOG_PRICE).interpolate().over("id")
    ),
    "A centred 13-month mean price": LOG_PRICE.rolling_mean(13, center=True).over("id"),
    "A price standardised over the whole sample": (
        ((LOG_PRICE - LOG_PRICE.mean()) / LOG_PRICE.std()).over("id")
    ),
    "The calendar year's volatility": RET.std().over("id", YEAR),
    "The calendar year's mean momentum": pl.col("momentum").mean().over("id", YEAR),
    "The whole sample's mean price, beside the price": LOG_PRICE.exp().mean().over("id"),
}
CHEAP, CHEAP_IN_DECEMBER = pl.col("cheap"), pl.col("cheap").last().over("id", YEAR)
WAS_CHEAP = CHEAP.shift().over("id")
CHEAP_LAST_DECEMBER = pl.when(pl.col("date").dt.month() == 1).then(WAS_CHEAP).forward_fill()
# The timing, the rows that pass, and what becomes of the others.
FILTERS = {
    "Rows deleted on the month's last price": ("lag", CHEAP, "deleted"),
    "Rows blanked on the month's last price": ("lag", CHEAP, "blanked"),
    "Aligned rows deleted on the month's last price": ("aligned", CHEAP, "deleted"),
    "Rows deleted on the coming December's price": ("lag", CHEAP_IN_DECEMBER, "deleted"),
    "`eligible` by the coming December's price": ("lag", CHEAP_IN_DECEMBER, "ineligible"),
}
HONEST_FILTERS = (
    ("lag", CHEAP, "ineligible"),
    ("aligned", WAS_CHEAP, "deleted"),
    ("lag", CHEAP_LAST_DECEMBER.over("id"), "deleted"),
)
# Honest columns of the same make, which join every honest panel.
HONEST = {
    "past_price": LOG_PRICE.exp(),
    "past_return": RET,
    "past_year": (LOG_PRICE.shift(1) - LOG_PRICE.shift(12)).over("id"),
    "past_mean": (RET.cum_sum() / RET.cum_count()).over("id"),
    "past_volatility": RET.rolling_std(12).over("id"),
    **{
        name: pl.when(pl.col("date").dt.month() == month).then(value).forward_fill().over("id")
        for name, month, value in (
            ("last_december", 12, LOG_PRICE),
            ("last_june", 6, LOG_PRICE - LOG_PRICE.shift(12)),
            ("last_years_volatility", 12, RET.rolling_std(12)),
        )
    },
}


def sample(panel: pl.DataFrame, stocks: int, months: int, rng: np.random.Generator) -> pl.DataFrame:
    """Random stocks over a random run of months that has enough of them."""
    dates = panel.group_by("date").len().filter(pl.col("len") >= 200)["date"].sort()
    start = rng.integers(max(len(dates) - months, 0) + 1)
    panel = panel.filter(pl.col("date").is_in(dates[int(start) :][:months].implode()))
    ids = panel["id"].unique().sort().shuffle(int(rng.integers(2**31))).head(stocks)
    panel = panel.filter(pl.col("id").is_in(ids.implode())).sort("id", "date")
    first_price = pl.Series(rng.normal(3, 1, len(panel)))
    return panel.with_columns(
        stock=pl.col("id").rank("dense"),
        noise=rng.normal(size=len(panel)),
        chance=rng.random(len(panel)),
        log_price=first_price,
    ).with_columns(log_price=(LOG_PRICE.first() + RET.fill_null(0).log1p().cum_sum()).over("id"))


def refusal(panel: pl.DataFrame, timing: str = "lag") -> str:
    try:
        cavb.check(panel.drop("stock", "noise", "chance", "log_price", strict=False), timing=timing)
    except DataError as error:
        return str(error)
    return ""


def filter_refusal(panel: pl.DataFrame, timing: str, passes: pl.Expr, others: str) -> str:
    panel = panel.with_columns(cheap=LOG_PRICE.median().over("date") > LOG_PRICE).select(
        "date",
        "id",
        "ret",
        price=LOG_PRICE.exp().shift(int(timing == "aligned")).over("id"),
        eligible=passes.fill_null(False),
    )
    blanked = panel.with_columns(pl.when("eligible").then(pl.col("ret", "price")))
    panels = {"deleted": panel.filter("eligible"), "blanked": blanked.drop("eligible")}
    return refusal(panels.get(others, panel), timing)


def trials(panel: pl.DataFrame) -> Iterator[tuple[str, bool]]:
    alarms = [("Honest panels", refusal(panel.with_columns(**HONEST)))]
    alarms += [("Honest filters", filter_refusal(panel, *each)) for each in HONEST_FILTERS]
    for name, alarm in alarms:
        if alarm:
            print(f"False alarm: {alarm.splitlines()[0]}")
        yield name, bool(alarm)
    with_momentum = panel.with_columns(momentum=HONEST["past_year"])
    for name, leak in LEAKS.items():
        beside = LOG_PRICE.exp() if "beside the price" in name else RET
        leaking = with_momentum.select("date", "id", "ret", "noise", leak=leak, own=beside)
        yield name, " leak " in refusal(leaking)
    for name, design in FILTERS.items():
        yield name, "eligible" in filter_refusal(panel, *design)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", nargs="*", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sources: dict[str, Callable[[int], pl.DataFrame]] = {
        "simulated": lambda seed: cavb.simulate(stocks=600, months=150, seed=seed).panel
    }
    sources |= {p.name: lambda _, p=p: pl.read_parquet(p) for p in arguments.real}
    refused: dict[str, dict[tuple[int, int], list[bool]]] = defaultdict(lambda: defaultdict(list))
    for source in sources.values():
        for seed in range(arguments.seed, arguments.seed + arguments.draws):
            whole, rng = source(seed), np.random.default_rng(seed)
            for size in SIZES:
                for name, outcome in trials(sample(whole, *size, rng)):
                    refused[name][size].append(outcome)
    print(f"Refused, of {arguments.draws} samples from each of {', '.join(sources)}:\n")
    print("| Stocks × months |", " | ".join(f"{n} × {t}" for n, t in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, by_size in refused.items():
        print(f"| {name} |", " | ".join(f"{np.mean(by_size[s]):.0%}" for s in SIZES), "|")


if __name__ == "__main__":
    main()
