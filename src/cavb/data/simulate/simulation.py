"""A simulated panel beside the predictions of the model that made it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from cavb.errors import require
from cavb.files import write_atomically
from cavb.panel import month_end, parse_month

LAST_MONTH = parse_month("2022-12")
MAX_MONTHS = 3000
MAX_VALUES = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Simulation:
    """`panel` is a plain panel for the default timing. `truth` has the columns `month`, `id`,
    `fitted` (β'f) and `forecast` (β'λ) of the true model, which has `k` factors.
    `portfolios` holds the observed portfolio returns, in a design that has them."""

    panel: pl.DataFrame
    truth: pl.DataFrame
    k: int
    portfolios: pl.DataFrame | None = None

    def __repr__(self) -> str:
        months, stocks = self.panel["date"].n_unique(), self.panel["id"].n_unique()
        return f"<Simulation of {stocks:,} stocks over {months} months, with {self.k} factors>"

    def save(self, path: str | Path) -> None:
        """Write the panel as CSV or Parquet, with NAME.truth and any NAME.portfolios beside it.

        The truth is a file of its own, or a study would take it for characteristics.
        """
        paths = self.paths(path)
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        for frame, target in zip((self.panel, self.truth, self.portfolios), paths, strict=True):
            if frame is None:
                continue
            with write_atomically(target) as partial:
                if target.suffix.lower() == ".csv":
                    frame.write_csv(partial)
                else:
                    frame.write_parquet(partial, metadata={"cavb.simulated": "true"})

    @staticmethod
    def paths(path: str | Path) -> list[Path]:
        """Where `save` would write. It never replaces a file, which might hold real data."""
        path = Path(path)
        require(
            path.suffix.lower() in (".csv", ".parquet"),
            f"Cannot write a panel to {path}. End its name in .parquet or .csv.",
        )
        paths = [path.with_suffix(part + path.suffix) for part in ("", ".truth", ".portfolios")]
        for target in paths:
            require(
                not target.exists(), f"{target} already exists. Delete it or choose another name."
            )
        return paths


def check_size(stocks: int, months: int, characteristics: int, fewest: int, seed: int) -> None:
    require(stocks >= 2 and months >= 2, "A simulation needs at least two stocks and two months.")
    require(seed >= 0, f"The seed cannot be {seed}. Make it zero or more.")
    require(
        characteristics >= fewest,
        f"This design's true model uses {fewest} characteristics. Ask for at least that many.",
    )
    require(
        months <= MAX_MONTHS and stocks * months * characteristics <= MAX_VALUES,
        f"A simulation is limited to {MAX_MONTHS:,} months and {MAX_VALUES:,} values "
        "(stocks × months × characteristics). Ask for a smaller one.",
    )


def dates(months: int) -> np.ndarray:
    """The month ends of a panel with `months` return months and one month before them."""
    return month_end(np.arange(LAST_MONTH - months, LAST_MONTH + 1))
