"""Refuses, before anything is fitted, costs and portfolios that a panel cannot serve."""

from dataclasses import replace

from cavb.errors import CavbError, SettingsError, require
from cavb.panel import Panel, Past
from cavb.portfolio.benchmark import benchmark_weights, default_benchmark
from cavb.portfolio.limits import investable
from cavb.portfolio.liquidity import daily_volumes
from cavb.settings.options import reject_unknown
from cavb.settings.portfolio import PortfolioSettings
from cavb.settings.study import StudySettings
from cavb.words import listed

_NO_VOLUMES = (
    "{} needs each stock's daily volume, from the first month that is traded.\n"
    "Name its column with --volume-column, or leave {} out."
)


def checked(settings: StudySettings, panel: Panel, months: range) -> StudySettings:
    """The same settings, with a benchmark for each long-only portfolio that names none.

    `months` are those of the panel that will be traded.
    """
    pasts = [month.past for month in panel.sections[months.start : months.stop] if len(month.ids)]
    _require_volumes(settings, pasts, "aum")
    portfolios = {}
    for name, own in settings.portfolio.items():
        if own.long_only and own.benchmark is None:
            own = replace(own, benchmark=default_benchmark(panel))
        try:
            _check_columns(own, settings, panel, pasts)
            _check_room(own, settings, pasts)
        except CavbError as error:
            raise SettingsError(f"In portfolio {name}: {error}") from None
        portfolios[name] = own
    return replace(settings, portfolio=portfolios)


def _require_volumes(settings: object, pasts: list[Past], *names: str) -> None:
    for name in names:
        if getattr(settings, name) is not None:
            known = all(daily_volumes(past) is not None for past in pasts[:1])
            require(known, _NO_VOLUMES.format(name, name))


def _check_columns(
    own: PortfolioSettings, study: StudySettings, panel: Panel, pasts: list[Past]
) -> None:
    _require_volumes(own, pasts, "aum", "max_volume_share", "max_days_volume")
    require(
        own.max_volume_share is None or own.aum or study.aum,
        "max_volume_share needs aum, which turns weights into money.\nGive an aum too.",
    )
    require(
        own.max_sector_active is None or panel.has("sectors"),
        "max_sector_active needs each stock's sector.\nName its column with --sector-column.",
    )
    require(
        own.benchmark != "column" or panel.has("benchmark"),
        'benchmark = "column" needs the index\'s weights.\nName their column with '
        "--benchmark-column.",
    )
    reject_unknown(own.max_exposure, panel.names, "characteristic for max_exposure")
    ids = set(panel.ids.tolist())
    for name in ("no_short", "no_trade"):
        strangers = [str(each) for each in getattr(own, name) if str(each) not in ids]
        require(
            not strangers,
            f"{name} has ids that the panel lacks: {listed(strangers)}.\n"
            f"Write them as the panel does, such as {min(ids)}, or take them out.",
        )


def _check_room(own: PortfolioSettings, study: StudySettings, pasts: list[Past]) -> None:
    """A conflict that is there in every month is a mistake, and no matter for relaxing."""
    if own.benchmark is None or not pasts:
        return
    share = study.screened_share
    largest = min(benchmark_weights(own.benchmark, past, share).max() for past in pasts)
    if own.max_weight is None:
        return
    stocks = max(int(investable(past, share).sum()) for past in pasts)
    require(
        own.max_weight * stocks >= 1 - 1e-9,
        f"max_weight = {own.max_weight:g} conflicts with the budget: {stocks:,} stocks cannot "
        f"hold all the capital.\nMake max_weight {1 / stocks:.2g} or more.",
    )
    require(
        own.max_active_weight is None or own.max_weight + own.max_active_weight >= largest,
        f"max_weight conflicts with max_active_weight in every month, as the benchmark always has "
        f"a stock of {largest:.1%} or more.\nLoosen or drop one of them.",
    )
