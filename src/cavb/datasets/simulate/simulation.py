"""A simulated panel beside the predictions of the model that made it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from cavb.data.io.writing import table_output, write_table
from cavb.errors import require
from cavb.files import Output, check_outputs
from cavb.months import parse_month
from cavb.panel import month_end

LAST_MONTH = parse_month("2022-12")
MAX_MONTHS = 3000
MAX_VALUES = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated panel, and the predictions of the model that made it.

    Attributes
    ----------
    panel : A plain panel for the default timing.
    truth : The true model's `fitted` return (β'f) and `forecast` (β'λ), by `month` and `id`.
    k : The true model's number of factors.
    portfolios : The observed portfolios' returns, in a design that has them.
    """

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

        Parameters
        ----------
        path : The panel's file, ending in .csv or .parquet.
        """
        frames = self.panel, self.truth, self.portfolios
        for frame, output in zip(frames, self.outputs(path), strict=True):
            if frame is None:
                output.delete()  # An earlier simulation's would pass for this one's.
            else:
                write_table(frame, output, metadata={"cavb.simulated": "true"})

    @staticmethod
    def outputs(path: str | Path) -> list[Output]:
        """The three files that `save` would write. It raises unless all of them can be."""
        panel = table_output(path, "simulated panel")
        truth, portfolios = (
            Output(panel.path.with_suffix(f".{part}{panel.path.suffix}"), f"file of {part}")
            for part in ("truth", "portfolios")
        )
        check_outputs(outputs := [panel, truth, portfolios])
        return outputs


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
