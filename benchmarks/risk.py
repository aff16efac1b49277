"""Realised over forecast volatility of the full risk model, out of sample, beside its rivals.

    python benchmarks/risk.py mispricing --sector-column sector
    python benchmarks/risk.py PANEL --first 2013-11 [--sector-column sector] [--skfolio PYTHON]

The forecasters are refitted every two years on all earlier months. Each risk model is judged on the
same simple portfolios, and on the named portfolios that the optimiser builds with it.
"""

import argparse
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import FIRST_SEED, print_table

from cavb.contracts import Covariance, RiskModel
from cavb.data import DataSettings, load_panel
from cavb.datasets.simulate import DESIGNS
from cavb.models import default_model
from cavb.months import parse_month
from cavb.panel import Panel, Past, Window
from cavb.portfolio.book import NamedBook
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.named import NamedPortfolio
from cavb.risk.characteristic.history import risk_history
from cavb.risk.full import full_risk, with_forecast
from cavb.risk.full.bias import Bias, BiasTest, probe_portfolios
from cavb.settings.portfolio import PortfolioSettings

FORECASTERS = ("gbm", "ridge", "sdf-random")
PORTFOLIOS = {
    "long-short": PortfolioSettings(volatility=0.08),
    "long-only": PortfolioSettings(long_only=True, benchmark="equal", tracking_error=0.04),
}
REFIT_MONTHS, VALIDATION_MONTHS = 24, 12


@dataclass(frozen=True)
class Stored(RiskModel):
    by_month: dict[int, Covariance]

    def covariance(self, past: Past) -> Covariance:
        return self.by_month[past.month]


def skfolio_risk(panel: Panel, first: int, python: str) -> Stored:
    """A stock that it has no estimate for gets no exposure, and its 90th percentile of variance."""
    shape = len(panel), len(panel.ids)
    places = np.repeat(np.arange(len(panel)), np.diff(panel.offsets)), panel.stocks
    # It needs each sector in every month, so those that ever have under three stocks are merged.
    labels, codes = np.unique(panel.sectors, return_inverse=True)
    sizes = np.zeros((len(panel), len(labels)))
    np.add.at(sizes, (places[0], codes), ~np.isnan(panel.returns))
    codes = np.unique(np.where(sizes.min(axis=0)[codes] >= 3, codes, -1), return_inverse=True)[1]
    arrays = {
        "ranks": (np.zeros((*shape, len(panel.names))), panel.characteristics),
        "returns": (np.full(shape, np.nan), panel.returns),
        "sectors": (np.zeros(shape, int), codes),
        "active": (np.zeros(shape, bool), True),
    }
    for wide, values in arrays.values():
        wide[places] = values
    with TemporaryDirectory() as folder:
        files = [f"{folder}/{name}.npz" for name in ("given", "found")]
        np.savez(files[0], first=first, **{name: wide for name, (wide, _) in arrays.items()})
        subprocess.run([python, Path(__file__).with_name("risk_peers.py"), *files], check=True)
        found = dict(np.load(files[1]))
    months = {}
    for t in range(first, len(panel)):
        exposures, factors = (np.nan_to_num(found[f"{n} {t}"]) for n in ("exposures", "factors"))
        specific = found[f"specific {t}"]
        specific = np.where(specific > 0, specific, np.nanquantile(specific, 0.9))
        months[panel.first_month + t] = Covariance(exposures, factors, specific)
    return Stored(months)


def forecasts_of(name: str, panel: Panel, first: int) -> list[np.ndarray]:
    model, columns = replace(default_model(name), refit=True), np.ones(len(panel.names), bool)
    found = []
    for start in range(first, len(panel), REFIT_MONTHS):
        split = start - VALIDATION_MONTHS
        train, validation = (Window(panel, m, columns) for m in (range(split), range(split, start)))
        fitted = model.fit(train, validation, seed=0)
        found += [fitted.predict(m.past) for m in panel.sections[start : start + REFIT_MONTHS]]
    return found


def judge(
    risk: RiskModel, panel: Panel, first: int, forecasts: dict[str, list[np.ndarray]], cost: float
) -> dict[str, Bias]:
    test = BiasTest()
    books = {
        (kind, name): NamedBook(panel, NamedPortfolio(settings, TradingCosts(cost)))
        for kind, settings in PORTFOLIOS.items()
        for name in forecasts
    }
    for t, month in enumerate(panel.sections[first:]):
        covariance = risk.covariance(month.past)
        for portfolios in probe_portfolios(month.past):
            test.add(month, covariance, portfolios)
        for (kind, name), book in books.items():
            forecast = forecasts[name][t].astype(float)
            book.trade(risk, month, forecast)
            active = book.months[-1].weights - book.policy.benchmark(month.past)
            own = f"{kind}, {name}", [name], active[:, None]
            test.add(month, with_forecast(covariance, forecast), own)
    return test.results()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", help=f"A file, or one of {', '.join(DESIGNS)}.")
    for option in ("--start", "--end", "--sector-column"):
        parser.add_argument(option)
    parser.add_argument("--first", help="The first month judged; by default the 61st.")
    parser.add_argument("--stocks", type=int, default=1000, help="In a simulation.")
    parser.add_argument("--months", type=int, default=180, help="In a simulation.")
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    parser.add_argument("--cost-bps", type=float, default=10)
    parser.add_argument("--rivals", action="store_true", help="Add the characteristic model.")
    parser.add_argument("--skfolio", help="The Python of an environment that has it.")
    asked = parser.parse_args()
    source = asked.panel
    if simulated := source in DESIGNS:
        simulate, (*_, width) = DESIGNS[source]
        source = simulate(asked.stocks, asked.months, width, seed=asked.seed).panel
    reading = {name: vars(asked)[name] for name in ("start", "end", "sector_column")}
    panel = load_panel(source, DataSettings(check_returns=not simulated, **reading)).panel
    first = parse_month(asked.first) - panel.first_month if asked.first else 60
    if not 2 * VALIDATION_MONTHS <= first < len(panel):
        sys.exit("--first must be two years or more into the panel.")

    risks: dict[str, RiskModel] = {"Full model": full_risk(panel)}
    if asked.rivals:
        risks["Characteristic model"] = risk_history(panel)
    if asked.skfolio:
        risks["skfolio"] = skfolio_risk(panel, first, asked.skfolio)
    forecasts = {name: forecasts_of(name, panel, first) for name in FORECASTERS}
    found = [judge(risk, panel, first, forecasts, asked.cost_bps) for risk in risks.values()]
    print_table(
        f"Median realised over forecast volatility (95% interval), {len(panel) - first} months",
        ["Portfolios", *risks],
        [[kind, *(_cell(each.get(kind)) for each in found)] for kind in found[0]],
    )


def _cell(bias: Bias | None) -> str:
    return f"{bias.ratio:.2f} ({bias.low:.2f} to {bias.high:.2f})" if bias else ""


if __name__ == "__main__":
    main()
