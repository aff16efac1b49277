"""The table of how well the risk model forecast volatility."""

from cavb.evaluation.analysis import Analysis
from cavb.report.selection import LeftOut
from cavb.report.tables.table import Table
from cavb.report.words import number


def risk_test(study: Analysis) -> Table:
    if study.risk_test.is_empty():
        raise LeftOut("it needs a year of test months, and a portfolio that uses the risk model")
    rows = [
        (
            row["kind"].capitalize(),
            str(row["portfolios"]),
            *(number(row[name]) for name in ("ratio", "low", "high")),
            "understated" if row["low"] > 1 else "overstated" if row["high"] < 1 else "",
        )
        for row in study.risk_test.rows(named=True)
    ]
    return Table.of(
        "The risk model out of sample: realised over forecast volatility",
        ["Portfolios"],
        ["Number", "Median", "95% interval/From", "95% interval/To", "Risk was"],
        rows,
        "Each portfolio's monthly return is divided by the volatility forecast for it, and the "
        "standard deviation of that should be one. A sector bet holds a sector against the market, "
        "and a tilt weights stocks by a characteristic's rank.",
    )
