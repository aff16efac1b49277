"""Any file or frame as a `Table`, whose cells get their types here and never from a guess."""

from cavb.data.tables.frames import is_frame
from cavb.data.tables.opening import Source, open_table
from cavb.data.tables.table import EmptyError, Table

__all__ = ["EmptyError", "Source", "Table", "is_frame", "open_table"]
