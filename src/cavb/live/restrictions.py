"""Check a mandate against the latest rows, the user's lists of stocks and the holdings."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool

from cavb.data import LoadedPanel
from cavb.data.companions.holdings import HoldingsTable
from cavb.errors import DataError
from cavb.live.held import Held
from cavb.live.mandate import RESTRICTED, Mandate
from cavb.live.model import Record
from cavb.live.positions import REMEDY, panel_ids, refuse_misspelt, refuse_twins
from cavb.months import month_label
from cavb.portfolio.checks import checked
from cavb.portfolio.limits import investable
from cavb.words import listed

# Holdings whose longs pass their shorts by this share of the capital are no long-short book.
_NET_LONG = 0.5


def checked_mandate(mandate: Mandate, loaded: LoadedPanel) -> Mandate:
    """With its benchmark filled in. It is refused if the panel lacks a column that it needs."""
    panel, own = loaded.panel, mandate.portfolio
    # Unlike a study, a forecast has a use for an AUM without volumes: it gives trades in money.
    plain = (mandate if panel.has("volumes") else mandate.at(None)).changed(
        no_short=(), no_trade=()
    )
    settings = checked(plain.settings, panel, range(len(panel) - 1, len(panel)))
    return mandate.changed(benchmark=settings.portfolio[mandate.name].benchmark) if own else mandate


def allowed_stocks(
    mandate: Mandate, loaded: LoadedPanel, tradable: list[str] | None
) -> Bool[np.ndarray, " N"]:
    """The stocks that may be held. All were ranked, and microcaps are found among all."""
    past = loaded.panel.sections[-1].past
    allowed = investable(past, mandate.settings.screened_share)
    if tradable is not None:
        refuse_misspelt(tradable, *panel_ids(loaded), "the tradable stocks", loaded.name)
        allowed &= np.isin(past.ids, tradable)
    if not allowed.any():
        raise DataError(
            f"No stock of {loaded.name} may be held in {month_label(past.month)}.\nGive market "
            "caps if the model leaves out microcaps, and more stocks in any --tradable."
        )
    return allowed


def restriction_notes(mandate: Mandate, record: Record, loaded: LoadedPanel) -> Iterator[str]:
    """A restricted list may name stocks beyond the panel, but must not miss one by its spelling."""
    latest, known = panel_ids(loaded)
    for kind in RESTRICTED if mandate.portfolio else ():
        # The fit checked the saved ids against a panel that went further back.
        saved = {str(each) for own in record.portfolio.values() for each in getattr(own, kind)}
        given = dict.fromkeys(map(str, getattr(mandate.portfolio, kind)))
        ids = [each for each in given if each not in saved]
        refuse_twins(ids, latest, known, kind, loaded.name)
        strangers = [each for each in ids if each not in known]
        if strangers and len(strangers) == len(ids):
            raise DataError(
                f"None of the new ids in {kind} (such as {ids[0]}) is in {loaded.name}, whose ids "
                f"are like {min(latest)}.\n{REMEDY} If they have left it, take them out."
            )
        if strangers:
            yield f"These ids in {kind} are not in {loaded.name}: {listed(strangers)}."


def change_of_strategy(table: HoldingsTable, held: Held, mandate: Mandate) -> list[str]:
    """Holdings of another strategy are refused, or get a note if the user named this one."""
    weights = np.append(held.weights, [*held.departed.values()])
    net, own = weights.sum(), mandate.portfolio
    # Money is judged by itself, since the AUM of another fund can make it look small.
    is_long = net > _NET_LONG * max(np.abs(weights).sum(), 0 if table.in_money else 1)
    if table.portfolio not in (None, mandate.name):
        change = (
            f"{table.name} was made for {table.portfolio}, and this forecast trades {mandate.name}."
        )
        keep = f"Pass --portfolio {table.portfolio} to go on with it"
    elif is_long and not (own and own.is_invested):
        change = (
            f"{table.name} is {net:.0%} net long, and {mandate.name} is long-short: it would make "
            "the holdings market-neutral."
        )
        keep = "To stay invested, give --portfolio a [portfolio.NAME] that has long_only = true"
    else:
        return []
    if not mandate.is_asked:
        raise DataError(f"{change}\n{keep}. To change strategy, pass --rule {mandate.name}.")
    return [f"CHANGE OF STRATEGY: {change}"]
