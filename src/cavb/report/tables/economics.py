"""Tables of what the forecasts were worth to someone who traded them."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from cavb.data.companions.factors import RATE
from cavb.evaluation.analysis import Analysis
from cavb.evaluation.net_returns import NO_CAPS, charged
from cavb.evaluation.observed import rate_in_doubt
from cavb.evaluation.significance import SIZE
from cavb.portfolio.sorts import FEWEST_RANKED
from cavb.report.cost_words import costs_charged, has_other_costs, rebalancing
from cavb.report.entries import factor_models, failed_diagnostics, portfolio_names
from cavb.report.selection import LeftOut, at_k, require_factor_file, rows_of
from cavb.report.summary.description import NO_RATE
from cavb.report.tables.errors import (
    return_cells,
    sharpe_cells,
    sharpe_error,
    with_errors,
    with_errors_note,
)
from cavb.report.tables.table import Cell, Table
from cavb.report.words import (
    UNKNOWN,
    at_k_words,
    entry_name,
    model_name,
    number,
    percent,
    weighting,
)
from cavb.storage.tables import VARIANT, Key, in_view

_VARIANTS = {
    ("equal", True): "Net, equal weights/All",
    ("equal", False): "Net, equal weights/No microcaps",
    ("value", True): "Net, value weights/All",
    ("value", False): "Net, value weights/No microcaps",
}


def survival(study: Analysis, k: int, errors: bool = False) -> Table:
    settings, data = study.manifest["settings"], study.manifest["data"]
    variants = _VARIANTS if data["has_caps"] else {}
    rows: list[Sequence[str | Cell]] = []
    for (model,), own in at_k(study.economics, k).group_by("model", maintain_order=True):
        long_short = own.filter(portfolio="long_short")
        (shown,) = in_view(long_short, settings).rows(named=True)
        late = in_view(own.filter(portfolio="delayed"), settings).rows(named=True) or [{}]
        others = [
            long_short.filter(weighting=w, microcaps=m).row(0, named=True) for w, m in variants
        ]
        ratios = [_sharpe(study, shown, errors, gross=True)]
        ratios += [_sharpe(study, row, errors) for row in (shown, *late, *others)]
        rows.append((model_name(model), *ratios, number(shown["turnover"]), _break_even(shown)))
    if not rows:
        raise LeftOut(f"no model has scores{at_k_words(k)}")
    caps = (
        f"Microcaps are the smallest stocks that together make up {settings['microcap_share']:.0%} "
        "of each month's market cap."
        if data["has_caps"]
        else f"Value weights and the screen on microcaps are left out: {NO_CAPS}."
    )
    if data["has_caps"] and data["caps_missing"]:
        caps += f" That screen and value weights skip {data['caps_missing']:,} rows with no cap."
    main = weighting(settings).capitalize()
    table = Table.of(
        f"Do the deciles' profits survive? Long-short Sharpe ratios{at_k_words(k)}"
        f"{rebalancing(settings)}",
        ["Model"],
        [f"{main}/{name}" for name in ("Gross", "Net", "Net, a month late")]
        + list(variants.values())
        + ["Turnover", "Break-even (bps)"],
        rows,
        f"{_costs(study)} {caps}{_idle(study, k)}",
    )
    return with_errors(table, errors)


def _sharpe(study: Analysis, row: Mapping[str, Any], errors: bool, gross: bool = False) -> Cell:
    """From a row of `economics`, in any weighting."""
    ratio = row.get("sharpe_gross" if gross else "sharpe")
    if ratio is None or not errors:
        return Cell(number(ratio))
    labels = (pl.col(name).eq_missing(row[name]) for name in ("model", "k", "portfolio", *VARIANT))
    months = charged(study.backtests.filter(labels), study.manifest["settings"])
    return Cell(number(ratio), error=sharpe_error(months["gross" if gross else "net"]))


def portfolios(study: Analysis, key: Key) -> Table:
    settings = study.manifest["settings"]
    found = {
        r["portfolio"]: r for r in in_view(rows_of(study.economics, key), settings).rows(named=True)
    }
    rows: list[Sequence[str | Cell]] = [
        (
            name,
            *return_cells(study, row),
            *sharpe_cells(study, row),
            *(percent(row[column], 1) for column in ("volatility", "drawdown")),
            number(row["turnover"]),
            _break_even(row),
        )
        for portfolio, name in portfolio_names(study, key).items()
        if (row := found.get(portfolio))
    ]
    table = Table.of(
        f"The portfolios of {entry_name(key)}",
        ["Portfolio"],
        [
            f"{group}/{part}"
            for group in ("Return (% a year)", "Sharpe ratio")
            for part in ("Gross", "Net")
        ]
        + ["Risk (%)/Volatility", "Risk (%)/Drawdown", "Turnover", "Break-even (bps)"],
        rows,
        f"Excess returns; the deciles are {weighting(settings)}{rebalancing(settings)}. "
        "Turnover is dollars traded a month, for a dollar of capital. "
        f"{_tangency(study, key, 'tangency' in found)}",
    )
    return with_errors_note(table)


def alphas(study: Analysis, key: Key) -> Table:
    require_factor_file(study)
    found = {row["portfolio"]: row for row in rows_of(study.alphas, key).rows(named=True)}
    rows = [
        (
            name,
            *(
                cell
                for end in ("_gross", "")
                for cell in (
                    Cell(percent(row[f"alpha{end}"]), _is_real(row[f"p_value{end}"])),
                    number(row[f"t{end}"]),
                )
            ),
            percent(row["r2"], 0),
        )
        for portfolio, name in portfolio_names(study, key).items()
        if (row := found.get(portfolio))
    ]
    factors = [
        name
        for name in study.observed_factors["factor"].unique(maintain_order=True)
        if name != RATE
    ]
    return Table.of(
        f"Alphas of {entry_name(key)}",
        ["Portfolio"],
        [f"{when} costs/{part}" for when in ("Before", "After") for part in ("% a year", "t")]
        + ["R² (%)"],
        rows,
        f"Against {', '.join(factors)}, in {found['long_short']['months']} of the "
        f"{study.metrics['months'][0]} test months, with Newey-West errors. "
        "A bold alpha differs from zero at the 5% level, allowing for how few the months are but "
        "not for how many portfolios were tried."
        + f" {NO_RATE}"
        * rate_in_doubt(study.manifest, study.observed_factors),
    )


def _is_real(p_value: float | None) -> int:
    return int(p_value is not None and p_value <= SIZE)


def _costs(study: Analysis) -> str:
    if not has_other_costs(study):
        return (
            f"Costs are {costs_charged(study)} on each dollar traded; at the break-even cost the "
            "mean return is zero."
        )
    return (
        f"Costs are {costs_charged(study)}. The mean return is zero if they together come to the "
        "break-even cost for each dollar traded."
    )


def _tangency(study: Analysis, key: Key, has_one: bool) -> str:
    if key in failed_diagnostics(study):
        return "Any tangency portfolio was lost with the model's diagnostics, which failed."
    if not has_one:
        return "This model makes no tangency portfolio."
    if key[0] not in factor_models(study):
        return "The tangency portfolio is the one that the model was fitted to find."
    return (
        "The tangency portfolio holds the factors through the stocks, from their past means and "
        "covariances, and aims at a volatility of 1% a month."
    )


def _idle(study: Analysis, k: int) -> str:
    """The months in cash, in the weighting that has most of them."""
    tops = at_k(study.backtests, k).filter(portfolio="long_only")
    idle = (pl.col("gross") == 0) & (pl.col("missing") == 0)
    most = max(tops.group_by("model", "weighting", "microcaps").agg(idle.sum())["gross"])
    if not most:
        return ""
    return (
        f" With fewer than {FEWEST_RANKED} stocks to rank, or one forecast for all, the deciles "
        f"hold cash. Some do in {most} of the {study.metrics['months'][0]} test months, and those "
        f"that can be traded in under half are {UNKNOWN}."
    )


def _break_even(row: Mapping[str, Any]) -> str:
    if row["turnover"] is None:
        return UNKNOWN
    return "no profit" if row["break_even_bps"] is None else number(row["break_even_bps"], 0)
