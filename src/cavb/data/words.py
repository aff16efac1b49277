"""Small helpers for names and for the sentences that the data layer writes."""

from collections.abc import Iterable, Sequence


def listed(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def among(name: str, names: Iterable[str]) -> bool:
    """Whether a column's name is one of `names`, in any letter case."""
    return name.casefold() in (other.strip().casefold() for other in names)
