"""Which column of a table of daily prices is which, by the names that vendors give them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cavb.data.io.rows import Layout
from cavb.data.io.tables import Table
from cavb.data.io.tables.table import slot
from cavb.datasets.vendors.settings import DailySelection

_CLOSE = "(close|closing|cls|last|settle)(price|prc|px)?|price|prc|px|收盘价?"
_ADJUSTED = "(fully|split|div|dividend|splitanddividend)?adj(usted)?|[hq]fq|[前后]?复权"
_RETURN = "ret|rtn|returns?|pctchg|pctchange|percentchange|(chg|change)(pct|percent)"
# Ids that never pass to another firm, as tickers do.
PERMANENT_ID = "l?permno|permaticker|permid|secid|sid|(composite)?figi|fsymid"
# Returns and previous closes that vendors and exchanges adjust. A user's own may not be adjusted.
VENDORS_OWN = "dlyretx?|dretwd|pctchg|涨跌幅|preclose"

# Patterns for names as `simplified` writes them, the best first.
_PATTERNS = {
    "date": (
        "date|dlycaldt|caldt|(trade|trading|price|data)(date|day)|trddt|(交易)?日期",
        "timestamp|datetime|dates|day|time|dt",
    ),
    "id": (
        PERMANENT_ID,
        "id",
        "tickers?|symbols?|tic|ric|instrument|(ts|stock|sec|security)(code|id|symbol)|stkcd|"
        "(股票|证券)?代码|orderbookid",
        "code|isin|sedol|gvkey|cusip|stock|asset|security",
        "name",
    ),
    "adjusted": (
        r"(total|tot)(return|ret)(index|idx|price)\w*|adjprcwd|returnindex",
        f"(adj|adjusted)({_CLOSE})|adjusted",
        rf"(px|price)?({_CLOSE})({_ADJUSTED})|({_ADJUSTED})(px)?({_CLOSE})|adj|adjprcnd",
    ),
    # Perhaps an adjusted price: it is believed only if it moves with the close on most days.
    "index": (
        "(?!.*((un|non|not)adj|pre|open|high|low|vol|fac|ratio|ret|div)).*(adj|[hq]fq|复权).*",
        "t?ri|tr(close|price|index)|(close|price)tr|.*adj.*(close|price)",
    ),
    "close": (
        "close",
        "(dly)?prc|prccd",
        f"(px|day|daily|dly|eod)?({_CLOSE})|closelast|closeusd",
        f"(raw|unadj|unadjusted)({_CLOSE})|({_CLOSE})(raw|unadj|unadjusted)",
    ),
    "ret": (
        "(dly)?ret|dretwd|涨跌幅|日?收益率",
        f"(daily|day|d|1d)?(total|tot|simple|stock|adj|adjusted|log|ln|gross|pct)?({_RETURN})"
        "(daily|1d|d1|1|total|adj|log|pct|percent|bps?)*",
        "(dly)?retx|dretnd|changeratio",
    ),
    "previous": (f"(adj)?(pre|prev|previous|prior|yesterday)(day)?({_CLOSE})|[昨前]收盘?价?",),
    "factor": (
        "cfacpr|(dly)?cumfacpr|ajexdi|[前后]?复权因子",
        "(cum|cumulative|accum)?(price|split)?(adj|adjust|adjustment|[hq]fq)(factor|fac|ratio)",
        "(cum|cumulative)(split|price)?(factor|fac)|factor",
    ),
    "split": ("(stock)?splits?(factor|ratio|coefficient)?",),
    "reinvested": ("trfd",),
    "dividend": ("(cash|ex)?dividends?(amount)?|divcash",),
    "volume": ("volume", "vol|dlyvol|cshtrd|dnshrtrd|成交量|(px|share|trade|trading|total)volume"),
    "amount": ("amount|dollarvol(ume)?|dolvol|dlyprcvol|dnvaltrd|成交金?额|valuetraded",),
    "high": ("high", "askhi|dlyhigh|prchd|hiprc|最高价?|(px|adj)?high(price)?"),
    "low": ("low", "bidlo|dlylow|prcld|loprc|最低价?|(px|adj)?low(price)?"),
    "DLRET": ("dlret",),
    "DLSTCD": ("dlstcd",),
    "EXCHCD": ("exchcd",),
    "open": ("(adj)?open|capitalgains|repaired|vwap",),
}
NUMBERS = tuple(field for field in _PATTERNS if field not in ("date", "id", "open"))
_SURE = (*(field for field in NUMBERS if field != "index"), "open")
PRICES = ("adjusted", "close", "ret")
_OPTIONS = {
    "close": "close",
    "ret": "return",
    "volume": "volume",
    "high": "high",
    "low": "low",
}
# What pandas and R call the index that they write.
_NAMELESS = r"|index|unnamed0|indexlevel0"


def simplified(name: str) -> str:
    """A name in lower case, without spaces, signs or a leading number."""
    return re.sub(r"^\d\. |[\W_]", "", name.casefold().replace("%", "pct"))


def is_called(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, simplified(name)) is not None


@lru_cache(maxsize=10_000)  # The files of a folder of tickers share their header.
def _ranks(name: str) -> dict[str, int]:
    """For each field that a column of this name could be, how far down its patterns it stands."""
    name = simplified(name)
    # In reverse, so that the best rank is the last to be written.
    return {
        field: rank
        for field, patterns in _PATTERNS.items()
        for rank, pattern in reversed(list(enumerate(patterns)))
        if re.fullmatch(pattern, name)
    }


def is_field(name: str, fields: Sequence[str] = _SURE) -> bool:
    return not _ranks(name).keys().isdisjoint(fields)


def candidates(table: Table, field: str) -> list[int]:
    """The positions of the columns that could be `field`, the likeliest first."""
    ranks = [(_ranks(name).get(field), i) for i, name in enumerate(table.columns)]
    return [i for _, i in sorted((rank, i) for rank, i in ranks if rank is not None)]


def find_date(table: Table, selection: DailySelection) -> int | None:
    if selection.date_column:
        return table.require(selection.date_column, remedy="Correct --date-column.")
    nameless = [i for i, name in enumerate(table.columns) if is_called(name, _NAMELESS)]
    return next(iter(candidates(table, "date") + nameless), None)


def require_date(table: Table, selection: DailySelection) -> int:
    date = find_date(table, selection)
    remedy = "Name the column of dates with --date-column."
    return table.require("date", remedy=remedy) if date is None else date


def find_fields(table: Table, selection: DailySelection) -> dict[str, int]:
    """The position of each of the `NUMBERS` that the table has. It must have one of `PRICES`."""
    fields = {field: found[0] for field in NUMBERS if (found := candidates(table, field))}
    for position in fields.values():
        table.find(table.columns[position])  # Refuses a name that two columns have.
    for field, option in _OPTIONS.items():
        if name := getattr(selection, f"{option}_column"):
            fields[field] = table.require(name, remedy=f"Correct --{option}-column.")
    if name := selection.price_column:
        position = table.require(name, remedy="Correct --price-column.")
        beside_close = "close" in fields and not is_field(name, ["close"])
        adjusted = beside_close or selection.close_column or is_field(name, ["adjusted"])
        fields["adjusted" if adjusted else "close"] = position
    if fields.keys().isdisjoint(PRICES):
        table.require("close", remedy="Name the column of closing prices with --price-column.")
    if "adjusted" in fields or fields.get("index") in (fields.get("factor"), fields.get("close")):
        fields.pop("index", None)
    if "DLRET" not in fields or selection.delisting == "ignore":
        fields = {field: i for field, i in fields.items() if not field.isupper()}
    return fields


def find_id(table: Table, selection: DailySelection, date: int) -> int | None:
    if selection.id_column:
        return table.require(selection.id_column, remedy="Correct --id-column.")
    for position in candidates(table, "id"):
        if not is_called(table.columns[position], "s?id") or _follows_stocks(table, position, date):
            return position
    return None


def layout_of(date: int, stock: int | None, fields: dict[str, int]) -> Layout:
    """`fields` may have any keys. Text is allowed only where it would hide no price or volume."""
    returns = {key: i for key, i in fields.items() if key.partition(" ")[0] in ("ret", "DLRET")}
    spare = ("index", "previous", "factor", "split", "dividend", "amount")
    return Layout(
        date=date,
        id=stock,
        numbers={key: i for key, i in fields.items() if key not in returns},
        returns=returns,
        optional=[i for key, i in fields.items() if key in spare],
        monthly=False,
    )


def _follows_stocks(table: Table, position: int, date: int) -> bool:
    """Whether a column's values come back on other days, as a database's row numbers do not."""
    rows = next(iter(table.batches(sorted({position, date}), {})), None)
    if rows is None:
        return True
    stock_days = rows.n_unique()
    return stock_days >= 2 * rows[slot(position)].n_unique() or rows[slot(date)].n_unique() == 1
