"""Time `cavb prepare` on made-up files of Open Source Asset Pricing's size, beside a bare read.

    python benchmarks/prepare.py FOLDER [--format parquet|csv] [--rows 5000000]

The files are written to FOLDER once and kept there. Each measurement is a process of its own.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from common import measure

SIGNALS, DUMMIES = 209, 33
# Like the real file: about 40,000 securities of 125 months each, more of them in later years.
LIFE, FIRST_MONTH, MONTHS = 125, 12 * 1926, 12 * 98
BLOCK_ROWS = 125_000


def keys(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    stock, age = np.divmod(np.arange(rows), LIFE)
    born = ((MONTHS - LIFE) * rng.beta(2.5, 1, stock[-1] + 1)).astype(int)
    year, month = np.divmod(FIRST_MONTH + born[stock] + age, 12)
    return pl.DataFrame({"permno": 10_000 + stock, "yyyymm": 100 * year + month + 1})


def signal_blocks(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Float64, as published. Each signal is present for a share of the stocks, 45% on average."""
    rng = np.random.default_rng(1)
    shares = rng.uniform(0.05, 0.85, SIGNALS)
    for block in rows.iter_slices(BLOCK_ROWS):
        stock = (block["permno"] - block["permno"][0]).to_numpy()
        columns = {}
        for number, share in enumerate(shares):
            values = rng.standard_normal(len(block))
            values = (values > 0).astype(float) if number < DUMMIES else values
            values[(rng.random(stock[-1] + 1) > share)[stock]] = np.nan
            columns[f"Signal{number:03d}"] = values
        yield block.hstack(pl.DataFrame(columns, nan_to_null=True))


def write_files(folder: Path, signals: Path, rows: int) -> None:
    index, rng = keys(rows), np.random.default_rng(2)
    permno = pl.col("permno")
    index.select(
        PERMNO=permno,
        date=pl.col("yyyymm") * 100 + 28,
        SHRCD=pl.when(permno % 5 > 0).then(11).otherwise(73),
        EXCHCD=permno % 3 + 1,
        DLSTCD=pl.when(permno.is_last_distinct()).then(560),
        DLRET=None,
        PRC=rng.lognormal(2.7, 1, rows).round(2),
        RET=(rng.lognormal(0, 0.12, rows) - 1).round(6),
        SHROUT=rng.integers(1_000, 100_000, rows),
    ).write_csv(folder / "crsp.csv")
    index.select(date=pl.col("yyyymm").unique(), rf=0.003).write_csv(folder / "rf.csv")

    parts = [folder / f"part{number}.arrow" for number in range(-(-rows // BLOCK_ROWS))]
    for part, block in zip(parts, signal_blocks(index), strict=True):
        block.write_ipc(part, compression="lz4")
    whole = pl.scan_ipc(parts)
    (whole.sink_csv if signals.suffix == ".csv" else whole.sink_parquet)(signals)
    for part in parts:
        part.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--write-only", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    folder = asked.folder / str(asked.rows)
    signals = folder / f"signals.{asked.format}"
    if asked.write_only:
        folder.mkdir(parents=True, exist_ok=True)
        write_files(folder, signals, asked.rows)
        return
    if not signals.exists():  # In a child, since a process inherits its parent's peak memory.
        subprocess.run([sys.executable, *sys.argv, "--write-only"], check=True)

    print(f"{signals.name}: {asked.rows:,} rows, {signals.stat().st_size / 1e9:.1f} GB")
    typed = f", schema_overrides=[pl.Float64] * {SIGNALS + 2}" if asked.format == "csv" else ""
    code = f"import sys, polars as pl; pl.read_{asked.format}(sys.argv[1]{typed})"
    read = measure("read it with Polars", "-c", code, signals).seconds
    files = ["--crsp", folder / "crsp.csv", "--risk-free", folder / "rf.csv"]
    command = ["-m", "cavb", "prepare", "osap", signals, *files, "--out", folder / "panel.parquet"]
    whole = measure("prepare, everything", *command).seconds
    paper = measure("prepare --paper", *command, "--paper").seconds
    print(f"{whole / read:.1f} and {paper / read:.1f} times the read")


if __name__ == "__main__":
    main()
