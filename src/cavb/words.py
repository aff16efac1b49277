"""Small helpers for names and for the sentences that the data layer writes."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from cavb.months import month_label


def listed(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def joined(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def month_spans(months: Iterable[int]) -> str:
    """Such as "2001-03, 2004-01 to 2005-12"."""
    spans = []
    for _, run in groupby(enumerate(sorted(months)), lambda pair: pair[1] - pair[0]):
        labels = [month_label(month) for _, month in run]
        spans.append(" to ".join(dict.fromkeys([labels[0], labels[-1]])))
    return listed(spans, most=3)


def among(name: str, names: Iterable[str]) -> bool:
    """Whether a column's name is one of `names`, in any letter case."""
    return name.casefold() in (other.strip().casefold() for other in names)


def bare(name: str) -> str:
    """A column's name without its letter case and spacing: "Market Value" gives "marketvalue"."""
    return re.sub(r"[\s_.-]", "", name).casefold()


def sentences(text: str) -> list[str]:
    return [each for each in re.split(r"(?<=\.)\s+(?=[^\d\s])", text.strip()) if each]
