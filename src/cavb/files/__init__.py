"""Writing files. Whatever a user can name or find afterwards is written as an `Output`."""

from cavb.files.atomic import PARTIAL, write_atomically, writing
from cavb.files.outputs import Output, check_outputs, input_paths, visible_names
from cavb.files.receipts import checksum, file_checksum

__all__ = [
    "PARTIAL",
    "Output",
    "check_outputs",
    "checksum",
    "file_checksum",
    "input_paths",
    "visible_names",
    "write_atomically",
    "writing",
]
