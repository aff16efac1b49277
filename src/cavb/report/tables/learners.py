"""The table of what each learner of a blend added to it."""

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.decay import mean_and_error
from cavb.report.selection import learner_months
from cavb.report.tables.table import Table
from cavb.report.words import BLANK, entry_name, number, percent
from cavb.storage.tables import OTHER, Key


def learners_table(study: Analysis, key: Key) -> Table:
    months = learner_months(study, key)
    whole = months.group_by("month", maintain_order=True).agg(pl.col("profit").sum())["profit"]
    total = float(whole.sum())

    def earned(profits: pl.Series) -> list[str]:
        share = float(profits.sum()) / total if total > 0 else None
        return [*(percent(each, 1) for each in mean_and_error(12 * profits)), percent(share, 0)]

    rows = []
    for (name,), own in months.group_by("learner", maintain_order=True):
        weight = percent(mean_and_error(own["weight"])[0], 1)
        foresight = [weight, *(number(each, 3) for each in mean_and_error(own["correlation"]))]
        rows.append((name, *([BLANK] * 3 if name == OTHER else foresight), *earned(own["profit"])))
    return Table.of(
        f"The learners of {entry_name(key)}",
        ["Learner"],
        [
            "Weight (%)",
            *(f"Rank correlation/{part}" for part in ("Mean", "Error")),
            *(f"Profit (%)/{part}" for part in ("A year", "Error", "Share")),
        ],
        [*rows, ("Total", *[BLANK] * 3, *earned(whole))],
        f"The profit is that of {split_portfolio(study, key)}, before costs. Each month's weights "
        "are regressed on those that the forecast calls for, which split exactly by learner, and "
        "on last month's, which stay with the learners that opened them. "
        f"{OTHER} is what that leaves, such as the effect of limits. Errors are standard errors."
        + ("" if total > 0 else " With no profit, there are no shares."),
    )


def split_portfolio(study: Analysis, key: Key) -> str:
    """The portfolio whose profit the learners share."""
    has_rules = len(study.portfolios.filter(model=key[0], k=key[1], portfolio="chosen"))
    return "the default portfolio" if has_rules else "the equal-weighted long-short deciles"
