"""What a fitted estimator shows of itself, as text and in a notebook."""

from dataclasses import dataclass
from html import escape
from typing import Self

import numpy as np
import polars as pl

from cavb.api.estimators.fitting import Fit
from cavb.api.estimators.labels import factor_table, gamma_table, has_gamma
from cavb.months import month_label
from cavb.settings.data import TIMING_IN_WORDS
from cavb.words import counted, listed

# Of a longer Γ, only the characteristics with the largest coefficients are shown.
GAMMA_ROWS = 15

Rows = list[list[str]]


@dataclass(frozen=True, repr=False)
class Summary:
    """`tables` has, by title, rows of text, of which the first is the heading."""

    title: str
    lines: list[str]
    tables: dict[str, Rows]
    notes: list[str]

    @classmethod
    def of(cls, title: str, fit: Fit) -> Self:
        tables = {}
        if fit.factors is not None:
            tables["Factors, in sample and annualised"] = _factor_rows(factor_table(fit))
        if has_gamma(fit):
            gamma = gamma_table(fit)
            part = f", the {GAMMA_ROWS} largest of {len(gamma)} rows"
            tables[f"Γ{part if len(gamma) > GAMMA_ROWS else ''}"] = _gamma_rows(gamma)
        notes = list(fit.notes)
        if fit.model.caveat:
            notes.insert(0, f"This model {fit.model.caveat}.")
        if dropped := [f"{name} ({why})" for name, why in fit.split.dropped.items()]:
            notes.append(f"Characteristics left out: {listed(dropped)}.")
        return cls(title, _lines(fit), tables, notes)

    def __repr__(self) -> str:
        blocks = [[self.title, *self.lines]]
        blocks += [[title, *_aligned(rows)] for title, rows in self.tables.items()]
        blocks += [self.notes] if self.notes else []
        return "\n\n".join("\n".join(map(_printable, block)) for block in blocks)

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{escape(self.title)}</b><br>{'<br>'.join(map(escape, self.lines))}</p>"]
        for title, (heading, *rows) in self.tables.items():
            body = "".join(_html_row("td", row) for row in rows)
            parts.append(
                f"<p><b>{escape(title)}</b></p><table><thead>{_html_row('th', heading)}</thead>"
                f"<tbody>{body}</tbody></table>"
            )
        parts.append(f"<p><small>{'<br>'.join(map(escape, self.notes))}</small></p>")
        # These two classes keep a notebook from reading a user's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _lines(fit: Fit) -> list[str]:
    used, seeds = len(fit.names) - len(fit.split.dropped), len(fit.members)
    lines = [
        f"{counted(fit.observations, 'return')} from {month_label(fit.months[0])} to "
        f"{month_label(fit.months[-1])}, on {counted(used, 'characteristic')}"
        + (f", with {seeds} seeds." if seeds > 1 else "."),
        f"Timing: {TIMING_IN_WORDS[fit.data.timing]}.",
    ]
    if held_out := len(fit.split.validation):
        ending = ", and a final fit trained on them too" if fit.model.refit else ""
        lines.append(f"The last {counted(held_out, 'month')} validated the fit{ending}.")
    total = "" if fit.total_r2 is None else f"total R² {fit.total_r2:.2%}, "
    return [*lines, f"In sample: {total}predictive R² {fit.predictive_r2:z.2%}."]


def _factor_rows(factors: pl.DataFrame) -> Rows:
    rows = [["", "Mean", "Volatility", "Sharpe ratio"]]
    for factor in factors.drop("month"):
        returns = factor.drop_nulls().to_numpy()
        if len(returns) < 2 or not returns.std():
            rows.append([factor.name, "", "", ""])
            continue
        mean, volatility = 12 * returns.mean(), np.sqrt(12) * returns.std(ddof=1)
        rows.append([factor.name, f"{mean:z.3f}", f"{volatility:.3f}", f"{mean / volatility:z.2f}"])
    return rows


def _gamma_rows(gamma: pl.DataFrame) -> Rows:
    sizes = np.linalg.norm(gamma.drop("characteristic").to_numpy(), axis=1)
    shown = gamma[np.sort(np.argsort(-sizes)[:GAMMA_ROWS])]
    rows = ([name, *(f"{value:z.3f}" for value in values)] for name, *values in shown.rows())
    return [["", *gamma.columns[1:]], *rows]


def _aligned(rows: Rows) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows
    ]


def _printable(line: str) -> str:
    """A control character in a column's name must not reach the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in line).rstrip()


def _html_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
