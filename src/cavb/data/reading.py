"""Read a plain panel from a table."""

import polars as pl

from cavb.data.columns import plain_layout
from cavb.data.ledger import Ledger
from cavb.data.plain import PlainPanel
from cavb.data.rows import read_rows, take
from cavb.data.settings import DataSettings
from cavb.data.stocks import id_text, id_type, one_row_each
from cavb.data.tables import Table
from cavb.errors import DataError
from cavb.panel import month_label

_YES, _NO = r"^(1([.,]0+)?|true|t|yes|y)$", r"^(0([.,]0+)?|false|f|no|n)$"


def read_plain(table: Table, settings: DataSettings, ledger: Ledger) -> PlainPanel:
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
    if not characteristics:
        raise DataError(
            f"{table.name} has no numeric column that could be a characteristic.\n"
            "Add at least one beside the date, the id and the return."
        )
    if "eligible" in rows:
        rows = rows.with_columns(eligible=_eligible(rows, ledger))
    arrays = pl.DataFrame(take(characteristics, rows["row"]))
    note_infinities(arrays, ledger)
    return PlainPanel.of(table.name, positive_caps(rows, ledger), arrays, ids)


def note_infinities(characteristics: pl.DataFrame, ledger: Ledger) -> None:
    counts = characteristics.select(pl.all().is_infinite().sum()).row(0)
    ledger.recoded["infinite characteristics, read as missing"] += sum(counts)


def positive_caps(rows: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    reason = "market caps of zero or less, read as missing"
    return ledger.blank(rows, "mktcap", pl.col("mktcap") <= 0, reason) if "mktcap" in rows else rows


def _eligible(rows: pl.DataFrame, ledger: Ledger) -> pl.Series:
    words = rows["eligible"].str.to_lowercase().replace(["na", "nan"], None)
    yes = words.str.contains(_YES)
    odd = rows.filter(~(yes | words.str.contains(_NO))).sort("month", "id")
    if len(odd):
        raise DataError(
            f"{ledger.name} says {odd['eligible'][0]!r} where it should say whether a stock is "
            f"eligible (id {odd['id'][0]}, {month_label(odd['month'][0])}).\n"
            "Write true or false, or 1 or 0."
        )
    ledger.recoded["blank eligibility, read as false"] += words.null_count()
    return yes.fill_null(False)
