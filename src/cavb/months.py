"""Calendar months as integers, 12 × year + month − 1, so that the next month is always +1."""

import re

from cavb.errors import SettingsError


def parse_month(text: str) -> int:
    """The month written as YYYY-MM. A day after it is ignored."""
    match = re.fullmatch(r"(\d{4})-(0?[1-9]|1[0-2])(-\d\d?)?", text.strip())
    if match is None:
        raise SettingsError(f"{text!r} is not a month. Write it as YYYY-MM, such as 2005-03.")
    return 12 * int(match[1]) + int(match[2]) - 1


def month_label(month: int) -> str:
    return f"{month // 12:04d}-{month % 12 + 1:02d}"
