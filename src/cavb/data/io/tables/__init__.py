"""Any file or frame as a `Table`, whose cells get their types here and never from a guess."""

from cavb.data.io.tables.frames import is_frame
from cavb.data.io.tables.opening import Source, open_table
from cavb.data.io.tables.table import EmptyError, Table

__all__ = ["EmptyError", "Source", "Table", "is_frame", "open_table"]
