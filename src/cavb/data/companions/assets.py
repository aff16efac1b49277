"""A file of test assets, such as Kenneth French's portfolios."""

import re
from typing import NamedTuple

import polars as pl

from cavb.data.companions.factors import MARKET_OR_RATE, RATE
from cavb.data.companions.series import read_titled_series
from cavb.data.io.tables import Source
from cavb.errors import DataError
from cavb.settings.study import AssetReturns
from cavb.words import among, listed

# Kenneth French's factors are excess returns, and all of his other portfolios total returns.
_FRENCH_FACTORS = ("Mkt-RF", "SMB", "HML", "RMW", "CMA", "Mom", "WML", "ST_Rev", "LT_Rev")
_FRENCH_PORTFOLIO = re.compile(
    r"(?i)(SMALL|BIG)[ ._](Lo|Hi)\w+|ME\d+[ ._][A-Z]+\d+|(Lo|Hi)[ ._](\d0|PRIOR)|NoDur|Cnsmr|Hshld"
)
_NOT_RETURNS = re.compile(r"(?i)number of firms|firm size|market cap|\bsum of|average of")


class AssetFile(NamedTuple):
    """Its months, its assets, and the risk-free rate if it has one.

    `total` says whether its returns hold the rate. `table` is the heading of the table that was
    read, in a file of Kenneth French's portfolios.
    """

    month: pl.Series
    assets: list[pl.Series]
    rate: pl.Series | None
    total: bool
    table: str | None


def read_assets(source: Source, returns: AssetReturns, encoding: str) -> AssetFile:
    """`returns` is what the user says that they are."""
    (month, *series), title = read_titled_series(source, "the frame of test assets", encoding)
    assets = [each for each in series if not among(each.name, [RATE]) and each.count()]
    if not assets:
        raise DataError("The test assets' file has no asset.\nGive a column of returns for each.")
    rate = next((each for each in series if among(each.name, [RATE])), None)
    names = [each.name for each in assets]
    if title and _NOT_RETURNS.search(title):
        raise DataError(
            f"The first monthly table of the test assets is {title!r}, which is not returns.\n"
            "Give the file as it was published, or with the returns as its first table."
        )
    heading = title if title and re.search(r"(?i)weight.*returns", title) else None
    if returns != "auto":
        return AssetFile(month, assets, rate, returns == "total", heading)
    total = _are_total(names, has_rate=rate is not None, french=title is not None)
    return AssetFile(month, assets, rate, total, heading)


def _are_total(names: list[str], has_rate: bool, french: bool) -> bool:
    """As in a panel, returns that come with a rate are total, but not so in a table of factors."""
    factors = [n for n in names if re.match(MARKET_OR_RATE, n) or among(n, _FRENCH_FACTORS)]
    if len(factors) == len(names):
        return False
    if (has_rate or french) and not factors:
        return True
    if has_rate or french:
        raise DataError(
            f"The test assets look like total returns, but have also {listed(factors)}, which "
            "hold no risk-free rate.\nIf all are excess returns, pass --test-asset-returns "
            "excess. If the others are total returns, remove those columns."
        )
    if portfolios := [name for name in names if _FRENCH_PORTFOLIO.fullmatch(name)]:
        raise DataError(
            f"The test assets are named like Kenneth French's ({listed(portfolios, most=3)}), "
            "whose returns hold the risk-free rate.\n"
            "Pass --test-asset-returns total, or excess if you have taken the rate out."
        )
    return False
