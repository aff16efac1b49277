"""What can be checked in a study of cavb 0.1.0, which recorded no checksums.

Its tables must be whole, and agree with its manifest and with each other. A Parquet file that was
cut short cannot be read at all, so those say what the CSV files must hold.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from cavb.portfolio.costs import TradingCosts
from cavb.storage.spreadsheets import parse_table
from cavb.storage.tables import CONSTANT, SCHEMAS, in_view

Tables = dict[str, pl.DataFrame]
Check = Callable[[dict[str, Any], Tables], Iterator[tuple[str, bool]]]

_KEY = ["model", "k"]
_RULES_TRIED = 7
# Of these, only the number of each model's rows is kept in memory.
_LONG = ("forecasts.parquet", "weights.parquet")


def _having(names: str, **kinds: Any) -> type:
    """The type of a JSON object that has at least these keys."""
    return msgspec.defstruct("Object", list((dict.fromkeys(names.split(), Any) | kinds).items()))


_SETTINGS = _having(
    "timing start end trust macro portfolios seed train_months val_months test_months expanding "
    "premium_months weighting placebo forecasts factor_file tune_budget tune_by",
    **{"models": list[str], "factors": list[int], "model": dict, "tune": dict},
    **{"cost_bps": float, "microcaps": bool, "microcap_share": float},
)
_CHECKS = _having(
    "prepared strongest_predictors months rows_used timing years characteristics rows_read "
    "rows_dropped series"
)
_DATA = _having(
    "source fingerprint simulated has_caps caps_missing stocks stocks_at_end notes dropped",
    characteristics=list[str],
    checks=_CHECKS,
)
_MANIFEST = _having(
    "",
    **{"versions": dict, "kinds": dict, "own_forecasts": dict, "test_months": str},
    **{"settings": _SETTINGS, "data": _DATA, "finished": bool},
    windows=list[_having("train validation", test=str)],  # type: ignore[misc]
)


def is_unsealed_manifest(manifest: dict[str, Any]) -> bool:
    try:
        msgspec.convert(manifest, _MANIFEST)
    except msgspec.ValidationError:
        return False
    return manifest.keys().isdisjoint(["checksum", "checksums"])


def is_report(manifest: dict[str, Any], path: Path) -> bool:
    page, title = path.read_bytes(), f"<title>cavb study, {manifest['test_months']}</title>"
    return title.encode() in page[:1000] and page.split()[-2:] == [b"</body>", b"</html>"]


def inconsistent_tables(manifest: dict[str, Any], files: dict[str, bytes]) -> list[str]:
    tables = {}
    for name, content in files.items():
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            if name in _LONG:
                counts = pl.scan_parquet(content).select(*SCHEMAS[name]).group_by(_KEY).len()
                tables[name] = counts.collect(engine="streaming")
            elif not name.endswith(".csv") or _is_whole_csv(name, content):
                tables[name] = parse_table(name, content)
    faulty = files.keys() - tables.keys()
    for check in _TESTS:
        with suppress(KeyError):  # A table that it needs is lost or unreadable, and known to be.
            faulty |= {name for name, agrees in check(manifest, tables) if not agrees}
    return sorted(faulty)


def _is_whole_csv(name: str, content: bytes) -> bool:
    """Whether it ends with a whole line, and has gained no column."""
    header = content.partition(b"\n")[0].strip().decode(errors="replace").split(",")
    return content.endswith(b"\n") and set(header) <= SCHEMAS[name].keys()


def _rows(table: pl.DataFrame, *by: str) -> Counter[tuple[Any, ...]]:
    """How many rows each model has, or each model and value of `by`."""
    return Counter({row[:-1]: row[-1] for row in table.group_by(*_KEY, *by).len().rows()})


def _fitted(tables: Tables) -> set[tuple[Any, ...]]:
    return set(_rows(tables["backtests.parquet"].filter(portfolio="tangency")))


def _matches(metrics: pl.DataFrame, values: pl.DataFrame) -> bool:
    """Whether each `value` is the one that `metrics` has in its `column`."""
    written = metrics.unpivot(index=_KEY, variable_name="column", value_name="written")
    both = values.join(written, [*_KEY, "column"], how="left").filter(pl.col("value").is_finite())
    return np.allclose(both["value"].to_numpy(), both["written"].to_numpy(), atol=1e-6)


def _metrics(manifest: dict[str, Any], tables: Tables) -> Iterator[tuple[str, bool]]:
    metrics, losses = tables["metrics.csv"], tables["losses.parquet"]
    r2 = 1 - pl.sum("errors") / pl.sum("squares")
    yield "metrics.csv", _rows(metrics) == Counter(_rows(losses).keys())
    yield "metrics.csv", _matches(metrics, losses.group_by(*_KEY, column="score").agg(value=r2))
    months = _portfolios_of(manifest, tables).with_columns(column="sharpe_" + pl.col("portfolio"))
    sharpe = np.sqrt(12) * pl.mean("net") / pl.std("net")
    varying = months.filter((pl.max("net") > pl.min("net")).over(*_KEY, "column"))
    yield "metrics.csv", _matches(metrics, varying.group_by(*_KEY, "column").agg(value=sharpe))


def _portfolios_of(manifest: dict[str, Any], tables: Tables) -> pl.DataFrame:
    settings = manifest["settings"]
    net = pl.col("gross") - TradingCosts(settings["cost_bps"]).of_turnover(pl.col("turnover"))
    return in_view(tables["backtests.parquet"], settings).with_columns(net=net)


def _portfolios(manifest: dict[str, Any], tables: Tables) -> Iterator[tuple[str, bool]]:
    written, due = tables["portfolios.csv"], _portfolios_of(manifest, tables)
    left, right = (table["gross", "turnover", "net"].to_numpy() for table in (written, due))
    yield (
        "portfolios.csv",
        _rows(written) == _rows(due) and np.allclose(left, right, equal_nan=True),
    )


def _forecasts(_: dict[str, Any], tables: Tables) -> Iterator[tuple[str, bool]]:
    scored = _rows(
        tables["backtests.parquet"].filter(portfolio="long_only").unique([*_KEY, "month"])
    )
    yield "rank_correlations.csv", _rows(tables["rank_correlations.csv"]) == scored
    sizes = set(tables["metrics.csv"]["stock_months"])
    counts = tables["forecasts.parquet"]
    whole = len(sizes) != 1 or set(counts["len"]) <= sizes
    yield "forecasts.parquet", whole and _rows(counts).keys() == scored.keys()


def _learned(_: dict[str, Any], tables: Tables) -> Iterator[tuple[str, bool]]:
    fitted, months = _fitted(tables), tables["losses.parquet"]["month"].n_unique()
    yield "factors.csv", _rows(tables["factors.csv"]) == {key: key[1] * months for key in fitted}
    importance, loadings = tables["importance.csv"], tables["loadings.csv"]
    shares = importance.group_by(_KEY).agg(pl.sum("fitted"))["fitted"].round(6)
    yield "importance.csv", _rows(importance).keys() == fitted and set(shares) <= {0, 1}
    factors = Counter(key[:2] for key in _rows(loadings, "factor"))
    curves = loadings.group_by(_KEY).agg(even=pl.col("factor").unique_counts().n_unique() == 1)
    yield "loadings.csv", factors == {key: key[1] for key in fitted} and curves["even"].all()
    explaining = _rows(tables["losses.parquet"].filter(score="total_r2")).keys()
    ends = tables["pricing_errors.csv"].filter(characteristic=CONSTANT)
    yield "pricing_errors.csv", _rows(ends).keys() == explaining


def _networks(manifest: dict[str, Any], tables: Tables) -> Iterator[tuple[str, bool]]:
    settings, names = manifest["settings"], manifest["data"]["characteristics"]
    for model, k in _fitted(tables):
        own, fits = settings["model"][model], tables["fits.csv"].filter(model=model, k=k)
        levels = len(own.get("levels", ()))
        due: dict[str, int] = {}
        if model not in settings["tune"]:  # Tuning may have changed the levels.
            due |= {"calibration.csv": levels, "heads.csv": levels**2}
        if manifest["kinds"][model] == "AGDL":
            due["attention.csv"] = len(names) * len(manifest["windows"])
        if fits["failure"].is_null().all() and fits["seed"].n_unique() == own["seeds"] > 1:
            due["seeds.csv"] = own["seeds"]
        yield from ((name, _rows(tables[name])[model, k] == rows) for name, rows in due.items())


def _logs(manifest: dict[str, Any], tables: Tables) -> Iterator[tuple[str, bool]]:
    fits, stage = tables["fits.csv"], ("window", "seed", "stage")
    windows = Counter(key[:2] for key in _rows(fits, "window"))
    whole = all(windows[key] == len(manifest["windows"]) for key in {*windows, *_fitted(tables)})
    curves = _rows(tables["curves.parquet"], *stage)
    yield "fits.csv", whole and curves.keys() <= _rows(fits, *stage).keys()
    tried = _rows(tables["tuning.csv"].filter(part="portfolio"))
    ruled = _rows(tables["backtests.parquet"].filter(portfolio="chosen"))
    yield "tuning.csv", tried == dict.fromkeys(ruled, _RULES_TRIED * len(manifest["windows"]))
    observed = tables["observed_factors.csv"]["factor"].value_counts()["count"]
    given = manifest["settings"]["factor_file"] is not None
    yield "observed_factors.csv", observed.n_unique() == given


_TESTS: tuple[Check, ...] = (_metrics, _portfolios, _forecasts, _learned, _networks, _logs)
