"""The plain panel: a table whose columns have been identified and typed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from jaxtyping import Int

from cavb.data.schema.histories import Histories
from cavb.settings.data import SIDES
from cavb.words import among


@dataclass(frozen=True, eq=False)
class PlainPanel:
    """One row for each stock and month, in any order, before any lag or rank.

    `keys` has `month` (Int32, see `cavb.months`), `id` (an Enum of texts, sorted), `ret`,
    `mktcap` and `rf` (Float32, null where missing or not supplied) and `eligible` (Boolean).
    It also has any of the `SIDES` that were asked for: `sectors` as an Enum, the rest as Float32.
    `characteristics` has the same rows and one float column each, in which null, NaN and infinity
    are all gaps.
    `name` is what messages call the source, and `id_type` is the type that outputs give ids.
    """

    name: str
    keys: pl.DataFrame
    characteristics: pl.DataFrame
    id_type: pl.DataType

    @classmethod
    def of(
        cls, name: str, rows: pl.DataFrame, characteristics: pl.DataFrame, id_type: pl.DataType
    ) -> "PlainPanel":
        """From `rows` with any of the keys beside `month`, `id` and `ret` left out."""
        numbers = (
            (pl.col(key) if key in rows else pl.lit(None)).cast(pl.Float32).alias(key)
            for key in ("ret", "mktcap", "rf")
        )
        sides = rows.select(side for side in SIDES if side in rows).cast({pl.Float64: pl.Float32})
        eligible = pl.col("eligible") if "eligible" in rows else True
        ids = rows["id"].cast(pl.String)
        # Codes join several times faster than text, in a quarter of the memory.
        ids = ids.cast(pl.Enum(ids.unique().sort()))
        keys = rows.select("month", ids, *numbers, *sides, eligible=eligible)
        return cls(name, keys, characteristics, id_type)

    @cached_property
    def described(self) -> pl.Series:
        """Whether each row has any characteristic at all."""
        finite = pl.any_horizontal(pl.all().is_finite()).fill_null(False)
        return self.characteristics.select(finite.alias("described")).to_series()

    @cached_property
    def histories(self) -> Histories:
        return Histories.of(self.keys)

    def ids(self, stocks: Int[np.ndarray, " stocks"]) -> list[str]:
        """The ids of stocks that are numbered as in `histories`."""
        kind = self.keys["id"].dtype
        assert isinstance(kind, pl.Enum)
        return kind.categories.gather(stocks).to_list()

    def audited_columns(self, cap_column: str) -> dict[str, pl.Series]:
        """The characteristics by name, and then the market cap if there is one."""
        columns = {column.name: column for column in self.characteristics}
        if self.keys["mktcap"].count() and not among(cap_column, columns):
            columns[cap_column] = self.keys["mktcap"]
        return columns

    def filter(self, kept: pl.Series) -> "PlainPanel":
        return replace(
            self, keys=self.keys.filter(kept), characteristics=self.characteristics.filter(kept)
        )
