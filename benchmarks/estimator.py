"""`cavb.IPCA` beside the ipca package, on a pandas frame of the paper's size.

The clock counts processor time, in all threads. For cavb it covers the whole call, from the raw
frame: reading, checks, lagging, ranking and fitting. The package is timed on its `fit` alone, at
its defaults, and the lagging and ranking that it leaves to its user are timed apart.
"""

import argparse
import contextlib
import io
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import FIRST_SEED, print_table
from ipca import InstrumentedPCA

import cavb


def timed(label: str, work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        result = work(*arguments)
    seconds = time.process_time() - began
    print(f"{label:<30}{seconds:7.1f} s CPU", flush=True)
    return result, seconds


def lagged_ranks(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The package's X and y, made with pandas as cavb makes its own."""
    month = 12 * frame["date"].dt.year + frame["date"].dt.month
    frame = frame.assign(date=month).set_index(["id", "date"])
    by_month = frame.drop(columns=["ret", "mktcap"]).groupby("date")
    ranks = 2 * by_month.rank() / (by_month.transform("count") + 1) - 1
    ranks = ranks.fillna(0).assign(constant=1.0).rename(lambda t: t + 1, level="date")
    returns = frame["ret"].reindex(ranks.index).dropna().astype(float)
    return ranks.loc[returns.index], returns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panel", type=Path, help="A Parquet file, in place of a simulation.")
    parser.add_argument("--factors", type=int, nargs="+", default=[3, 6])
    asked = parser.parse_args()
    if asked.panel:
        frame = pd.read_parquet(asked.panel).astype({"date": "datetime64[ms]"})
    else:
        size = {"stocks": 3000, "months": 516, "characteristics": 96}
        frame = cavb.simulate(**size, seed=FIRST_SEED).panel.to_pandas()
    (ranks, returns), preparing = timed("pandas, lag and rank", lagged_ranks, frame)
    # The package compiles some functions on their first call, which is not counted.
    timed("ipca, warming up", InstrumentedPCA(2).fit, ranks.iloc[:20_000, -5:], returns[:20_000])
    rows = []
    for k in asked.factors:
        peer, theirs = timed(f"ipca, K={k}", InstrumentedPCA(k).fit, ranks, returns)
        model, ours = timed(f"cavb, K={k}", cavb.IPCA(n_factors=k).fit, frame)
        gamma = model.gamma_.to_pandas().set_index("characteristic").loc[ranks.columns]
        ratios = (f"{seconds / ours:.1f}×" for seconds in (theirs, theirs + preparing))
        gap = np.abs(gamma.to_numpy() - peer.Gamma).max()
        rows.append([k, f"{ours:.1f}", f"{theirs:.1f}", *ratios, f"{gap:.0e}"])
    header = ["K", "cavb, s", "ipca, s", "Faster", "With ipca's preparation", "Largest gap in Γ"]
    print_table(f"{len(frame):,} rows", header, rows)


if __name__ == "__main__":
    main()
