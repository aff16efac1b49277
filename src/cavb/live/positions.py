"""Match the ids in a user's holdings, or in their lists of stocks, with the panel's."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from cavb.data import LoadedPanel
from cavb.errors import DataError

# More of the panel's ids than this with one stem share a prefix, and not a stock.
_MOST_CLASSES = 4
REMEDY = "Write the ids as the panel does, in its encoding, and as text in a spreadsheet."


def panel_ids(loaded: LoadedPanel) -> tuple[set[str], set[str]]:
    """Those of the month to come, and those of every month at hand."""
    return set(loaded.panel.sections[-1].ids.tolist()), set(loaded.panel.ids.tolist())


def refuse_misspelt(
    ids: Sequence[str], latest: Collection[str], known: Collection[str], what: str, panel: str
) -> None:
    """Refuse ids that would be taken for stocks that have left, but are written another way.

    `latest` has the ids of the month to come, and `known` those of every month at hand.
    """
    strangers = [each for each in ids if each not in known]
    refuse_twins(ids, latest, known, what, panel)
    if len(ids) > 1 and not any(each in latest for each in ids):
        raise DataError(
            f"None of {what} (such as id {ids[0]}) is in the latest month of {panel}, whose ids "
            f"are like {min(latest)}.\n{REMEDY}"
        )
    if len(strangers) > max(len(ids) / 2, 1):
        raise DataError(
            f"{len(strangers):,} of the {len(ids):,} ids in {what} (such as {strangers[0]}) are "
            f"not in {panel}, whose ids are like {min(latest)}.\n{REMEDY} Take out those that the "
            "model does not cover."
        )


def refuse_twins(
    ids: Sequence[str], latest: Collection[str], known: Collection[str], what: str, panel: str
) -> None:
    """The part of `refuse_misspelt` for a list that may have many stocks from beyond the panel."""
    strangers = [each for each in ids if each not in known]
    spellings = defaultdict(list)
    for each in latest if strangers else ():
        for key in {_bare(each), _stem(each)}:
            spellings[key].append(each)
    twins = {
        stranger: twin
        for stranger in strangers
        for key in (_stem(stranger), _bare(stranger))
        if key and len(spellings[key]) <= _MOST_CLASSES
        for twin in spellings[key]
        if not _are_share_classes(stranger, twin)
    }
    for stranger, twin in twins.items():
        raise DataError(
            f"In {what}, id {stranger} is not in {panel}, and looks like its {twin} "
            f"({len(twins):,} of the {len(ids):,} ids are like that).\n{REMEDY} If it is another "
            "stock, which has left the panel, take it out."
        )


def _bare(text: str) -> str:
    """Without case, punctuation and leading zeros: brk-b is BRK.B, and 1 is 000001."""
    # Letters beyond ASCII may have been misread, so they count only if little else is left.
    plain = re.sub(r"[^A-Za-z0-9]", "", text)
    return (plain if len(plain) > 3 else re.sub(r"[\W_]", "", text)).upper().lstrip("0")


def _stem(text: str) -> str:
    """Without the exchange too, as in 000001.SZ, sz000001, NYSE:IBM and IBM US Equity."""
    text = re.sub(r"^\w+:|^[A-Za-z]{1,2}\W?(?=\d{5,6}$)", "", text.strip())
    return _bare(re.split(r"[\s./_-]", text)[0])


def _are_share_classes(first: str, second: str) -> bool:
    """As BRK.A and BRK.B are."""
    classes = [re.fullmatch(r"[A-Z]+[\s./-]([A-Z])", each.upper()) for each in (first, second)]
    return len({each[1] for each in classes if each}) == 2
