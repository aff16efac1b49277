"""Bytes to text, in the encoding that the user names. No other is tried, and none is guessed."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, TypeAlias

from cavb.errors import DataError, SettingsError

Opener: TypeAlias = Callable[[], IO[bytes]]

NAME_THE_ENCODING = (
    "Name its encoding with --encoding, such as cp1252 (Western Windows), gbk (Chinese) or utf-16, "
    "or save it as CSV in UTF-8"
)


class EncodingError(DataError):
    """A file's bytes are not text in the encoding that was named for it."""


def require_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise SettingsError(
            f"{encoding!r} is not the name of a text encoding.\n"
            "Give --encoding one such as utf-8, cp1252 (which Windows calls ANSI), gbk or utf-16."
        ) from None


@contextmanager
def decoded(opener: Opener, encoding: str) -> Iterator[IO[str]]:
    """The text after its byte-order mark, if it has one."""
    require_encoding(encoding)
    try:
        with io.TextIOWrapper(opener(), encoding) as stream:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream
    except UnicodeError:
        place = _first_fault(opener, encoding)
        raise EncodingError(
            f"it is not {encoding.upper()} text ({place}).\n{NAME_THE_ENCODING}."
        ) from None


def _first_fault(opener: Opener, encoding: str) -> str:
    """The decoder knows only its place in a buffer, so the line is found by reading again."""
    with io.TextIOWrapper(opener(), encoding, errors="replace") as stream, suppress(UnicodeError):
        for number, line in enumerate(stream, 1):
            if (at := line.find("\ufffd")) >= 0:
                return f"first: line {number:,}, at {line[max(at - 15, 0) : at + 15].strip()!r}"
    return "first: line 1"
