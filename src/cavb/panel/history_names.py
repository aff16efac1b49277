"""The names of the columns that the history adds to a panel, after its own characteristics."""

from collections.abc import Sequence

HISTORY_FEATURES = (
    "residual 1",
    "residual 2-3",
    "residual 2-12",
    "residual 13-36",
    "residual quarters",
    "residual season",
    "specific volatility",
    "factors 1",
    "factors 12",
    "factors season",
    "peers 1",
    "peers 12",
)
HISTORY, CHANGE = "history: ", "change in: "
# A panel of more characteristics does not get the change in each, which would double its width.
MOST_CHANGES = 200


def with_history_names(names: Sequence[str]) -> tuple[str, ...]:
    changes = [CHANGE + name for name in names] if len(names) <= MOST_CHANGES else []
    return (*names, *(HISTORY + name for name in HISTORY_FEATURES), *changes)


def changed_characteristics(names: Sequence[str]) -> list[str | None]:
    """For each column, the characteristic that it is the change in; None if it is no such column.

    One of the panel's own may have a name that begins in the same way.
    """
    own = plain_width(names)
    return [
        name.removeprefix(CHANGE) if column >= own and name.startswith(CHANGE) else None
        for column, name in enumerate(names)
    ]


def plain_width(names: Sequence[str]) -> int:
    """How many of these are the panel's own characteristics."""
    first = HISTORY + HISTORY_FEATURES[0]
    return names.index(first) if first in names else len(names)
