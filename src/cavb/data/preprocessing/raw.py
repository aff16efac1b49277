"""The characteristics in their own units, which a `Panel` does not keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Int


@dataclass(frozen=True, eq=False)
class RawValues:
    """The `columns` as they were read, and the place in them of each of the panel's `rows`.

    A gap is NaN or infinite.
    """

    columns: Sequence[Float32[np.ndarray, " source_rows"]]
    rows: Int[np.ndarray, " rows"]

    def gather(self, span: slice) -> Float32[np.ndarray, "P N"]:
        """The values of a span of the panel's rows, such as a month's."""
        own = self.rows[span].astype(np.intp)
        values = np.empty((len(self.columns), len(own)), np.float32)
        for column, gathered in zip(self.columns, values, strict=True):
            column.take(own, out=gathered, mode="clip")
        return values
