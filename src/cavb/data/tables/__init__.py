"""Any file or frame as a `Table`, whose cells get their types here and never from a guess."""

from cavb.data.tables.opening import Source, open_table
from cavb.data.tables.table import Table

__all__ = ["Source", "Table", "open_table"]
