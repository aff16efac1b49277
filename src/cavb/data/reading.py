"""Read a plain panel from a table."""

from collections.abc import Sized
from dataclasses import replace

import polars as pl

from cavb.data.companions.risk_free import with_rates
from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import read_rows, take
from cavb.data.io.stocks import id_text, id_type, one_row_each
from cavb.data.io.tables import Source, Table
from cavb.data.preprocessing.codes import blank_codes
from cavb.data.preprocessing.padding import without_padding
from cavb.data.preprocessing.sides import clean_sides
from cavb.data.schema.columns import plain_layout
from cavb.data.schema.identifiers import why_an_identifier
from cavb.data.schema.plain import PlainPanel
from cavb.errors import DataError
from cavb.months import month_label
from cavb.settings.data import DataSettings

YES, NO = r"^(1([.,]0+)?|true|t|yes|y)$", r"^(0([.,]0+)?|false|f|no|n)$"


def read_plain(
    table: Table, settings: DataSettings, ledger: Ledger, risk_free: Source | None = None
) -> PlainPanel:
    """`risk_free` is a monthly table of rates, for a panel that has none of its own."""
    layout = plain_layout(table, settings, ledger)
    first, last = settings.bounds
    rows, characteristics = read_rows(table, layout, ledger, range(first - settings.lag, last + 1))
    ids = id_type(rows["id"], table.typed)
    rows = one_row_each(
        rows.with_columns(id=id_text(rows["id"])),
        characteristics,
        ledger,
        remedy="If these are share classes, name a finer id with --id-column.",
    )
    _require_any(characteristics, table.name)
    if "eligible" in rows:
        rows = rows.with_columns(eligible=_eligible(rows, ledger))
    arrays = pl.DataFrame(take(characteristics, rows["row"]))
    note_infinities(arrays, ledger)
    if risk_free is not None:
        rows = with_rates(rows, risk_free, settings.encoding)
    arrays = blank_codes(arrays, rows["month"], ledger)
    rows = clean_sides(rows, settings, ledger)
    plain = PlainPanel.of(table.name, positive_caps(rows, ledger), arrays, ids)
    if rows.is_empty():
        return plain
    if not settings.characteristics:
        plain = _without_identifiers(plain, ledger)
    return without_padding(plain, ledger) if settings.check_returns else plain


def _without_identifiers(plain: PlainPanel, ledger: Ledger) -> PlainPanel:
    found = {c.name: why for c in plain.characteristics if (why := why_an_identifier(c, plain))}
    ledger.ignored |= found
    kept = [column for column in plain.characteristics if column.name not in found]
    _require_any(kept, plain.name)
    return replace(plain, characteristics=pl.DataFrame(kept)) if found else plain


def _require_any(characteristics: Sized, name: str) -> None:
    if not len(characteristics):
        raise DataError(
            f"{name} has no numeric column that could be a characteristic.\n"
            "Add at least one beside the date, the id and the return. To use one that looks like "
            "a code, name it in --characteristics."
        )


def note_infinities(characteristics: pl.DataFrame, ledger: Ledger) -> None:
    counts = characteristics.select(pl.all().is_infinite().sum()).row(0)
    ledger.recoded["infinite characteristics, read as missing"] += sum(counts)


def positive_caps(rows: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    reason = "market caps of zero or less, read as missing"
    return ledger.blank(rows, "mktcap", pl.col("mktcap") <= 0, reason) if "mktcap" in rows else rows


def _eligible(rows: pl.DataFrame, ledger: Ledger) -> pl.Series:
    words = rows["eligible"].str.to_lowercase().replace(["na", "nan"], None)
    yes = words.str.contains(YES)
    odd = rows.filter(~(yes | words.str.contains(NO))).sort("month", "id")
    if len(odd):
        raise DataError(
            f"{ledger.name} says {odd['eligible'][0]!r} where it should say whether a stock is "
            f"eligible (id {odd['id'][0]}, {month_label(odd['month'][0])}).\n"
            "Write true or false, or 1 or 0."
        )
    ledger.recoded["blank eligibility, read as false"] += words.null_count()
    return yes.fill_null(False)
