"""The plain panel: a table whose columns have been identified and typed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from cavb.data.schema.histories import Histories
from cavb.settings.data import SIDES, DataSettings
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
        blank = np.arange(len(self.keys))
        for column in self.characteristics:  # The first few columns settle nearly every row.
            values = column.alias("values").gather(blank)  # Polars reads some names as patterns.
            blank = blank[~np.isfinite(values.to_numpy())]
            if not len(blank):
                break
        described = np.ones(len(self.keys), bool)
        described[blank] = False
        return pl.Series("described", described)

    @cached_property
    def histories(self) -> Histories:
        return Histories.of(self.keys)

    @cached_property
    def share_a_return(self) -> Bool[np.ndarray, " places"]:
        """The places with their month's commonest return, if three stocks or more have it."""
        months, returns = self.histories.months, self.histories.ordered(self.keys["ret"])
        # A month and a return's bits make one number. Adding zero gives -0.0 the bits of 0.0.
        pairs = months.astype(np.int64) << 32 | (returns + 0).view(np.uint32)
        found, counts = np.unique(pairs[~np.isnan(returns)], return_counts=True)
        found, counts = found[counts >= 3], counts[counts >= 3]
        most = np.zeros(months.max(initial=0) + 1, np.int64)
        np.maximum.at(most, found >> 32, counts)
        commonest = found[counts == most[found >> 32]]
        return np.append(commonest, -1)[commonest.searchsorted(pairs)] == pairs

    def ids(self, stocks: Int[np.ndarray, " stocks"]) -> list[str]:
        """The ids of stocks that are numbered as in `histories`."""
        kind = self.keys["id"].dtype
        assert isinstance(kind, pl.Enum)
        return kind.categories.gather(stocks).to_list()

    def audited_columns(self, settings: DataSettings) -> dict[str, pl.Series]:
        """The characteristics by name, and then the market cap and other numeric side columns."""
        columns = {column.name: column for column in self.characteristics}
        for key, name in ({"mktcap": settings.cap_column} | settings.side_columns).items():
            if key != "sectors" and self.keys[key].count() and not among(name, columns):
                columns[name] = self.keys[key]
        return columns

    def filter(self, kept: pl.Series) -> "PlainPanel":
        return replace(
            self, keys=self.keys.filter(kept), characteristics=self.characteristics.filter(kept)
        )
