"""Numbers as spreadsheets show them: 1.5%, 1,234,567, $12.30, (0.05) and 1.234,56.

A column has many cells but few shapes: $1,234.50 and $8,000.00 both have the shape $9,999.99. So
the shapes are judged one by one, and the cells are converted together.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import polars as pl

_CURRENCY = (
    r"[A-Z]{0,2}[$€£¥￥₹₩₽₺₪]|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|HKD|TWD|KRW|INR|BRL|SEK|NOK|DKK|"
    r"kr|zł|元|円"
)
_DIGITS = r"[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?(?:[eE][-+]?[0-9]+)?"
_SIGN = rf"(?:[\s()+\-−–%％]|{_CURRENCY})"
# Anything that was meant as a number, whether or not it is a well-formed one.
NUMBER_LIKE = rf"^({_SIGN}*)({_DIGITS})({_SIGN}*)$"
# An accounting format shows zero as a dash behind the currency's sign.
ACCOUNTING_ZERO = rf"^({_CURRENCY})\s*-$"

MIXED_MARKS = (
    "Other cells have another decimal mark. Write them all with a decimal point and no thousands "
    "separators"
)
EITHER_MARK = (
    "Nothing settles whether this has decimals or thousands. Write the column with a decimal "
    "point and no thousands separators"
)
MIXED_PERCENT = (
    "The column mixes percentages with plain numbers. Write them all as decimals, such as 0.05 "
    "for 5%"
)
MIXED_CURRENCIES = "The column mixes currencies. Convert it to one"


@dataclass(frozen=True)
class Shape:
    """How a number is written.

    `marks` are the decimal marks with which it is a number: both for 12 and for 1,234, and one
    for 0,5. With those in `grouped`, it has thousands separators. `digits` is the number without
    its signs, with 9 for every digit but a leading zero.
    """

    digits: str
    marks: str
    grouped: str
    negative: bool
    percent: bool
    currency: str

    @property
    def ambiguous(self) -> bool:
        """Whether its value depends on the decimal mark, and it does not show which is meant."""
        return len(self.marks) == 2 and len(self.grouped) == 1


def read_formatted(text: pl.Series, file_mark: str | None) -> pl.DataFrame:
    """A whole column's `number`s, and the `remedy` for each cell that is well formed but in doubt.

    `file_mark` is the decimal mark of the rest of the file, if that shows one.
    """
    patterns = _patterns(text.str.replace(ACCOUNTING_ZERO, "0"))
    shapes, counts = _shapes(patterns)
    mark = _column_mark(counts, file_mark)
    doubts = _doubts(counts, mark)
    sure = {pattern: shape for pattern, shape in shapes.items() if shape not in doubts}

    def each(values: Mapping[str, str]) -> pl.Series:
        return patterns.replace_strict(values, default=None, return_dtype=pl.String)

    digits = text.str.extract(f"({_DIGITS})").fill_null("0")
    digits = digits.str.replace_all(rf"[^0-9eE+\-{mark or '.'}]", "").str.replace(",", ".")
    signs = each({pattern: "-" if shape.negative else "" for pattern, shape in sure.items()})
    # Parsed with an exponent, 1.1% gets the bits of 0.011, which a division would miss.
    powers = each({pattern: "e-2" if shape.percent else "" for pattern, shape in sure.items()})
    remedies = each({p: doubts[shape] for p, shape in shapes.items() if shape in doubts})
    numbers = (signs + digits + powers).cast(pl.Float64, strict=False)
    return pl.DataFrame({"number": numbers, "remedy": remedies})


def uses_decimal_comma(cells: Iterable[object]) -> bool | None:
    """Whether more text cells show a decimal comma than a point, or None. 1,234 shows neither."""
    texts = (cell.strip() for cell in cells if isinstance(cell, str))
    marked = islice((cell for cell in texts if "." in cell or "," in cell), 3_000)
    mark = _commoner_mark(_shapes(_patterns(pl.Series(list(marked), dtype=pl.String)))[1])
    return None if mark is None else mark == ","


def _patterns(text: pl.Series) -> pl.Series:
    """Each cell with 9 for every digit but a leading zero. Zero itself, as in 0.00, stays."""
    cells = pl.lit(text)
    nines = cells.str.replace_all("[0-9]", "9")
    return pl.select(
        pl.when(~cells.str.contains("[1-9]"))
        .then(cells)
        .when(cells.str.contains("^[^0-9]*0"))
        .then(nines.str.replace("9", "0", literal=True))
        .otherwise(nines)
    ).to_series()


def _shapes(patterns: pl.Series) -> tuple[dict[str, Shape], dict[Shape, int]]:
    """The shape of each pattern that is a number's, and how many cells have each shape."""
    shapes: dict[str, Shape] = {}
    counts: dict[Shape, int] = {}
    found = patterns.filter(patterns.str.contains(NUMBER_LIKE)).alias("pattern").value_counts()
    for pattern, count in found.sort("pattern").iter_rows():
        if shape := _shape(pattern):
            shapes[pattern] = shape
            counts[shape] = counts.get(shape, 0) + count
    return shapes, counts


@lru_cache(maxsize=10_000)  # The files of a folder of tickers share their shapes.
def _shape(pattern: str) -> Shape | None:
    before, digits, after = re.findall(NUMBER_LIKE, pattern)[0]
    currencies = re.findall(_CURRENCY, f"{before} {after}")
    signs = re.sub(rf"\s|{_CURRENCY}", "", f"{before}9{after}")
    signs = signs.translate(str.maketrans("−–％", "--%"))
    percent = "%" in signs
    well_signed = re.fullmatch(r"[-+]?9%?|%-?9|-%9|9%?-|\(9%?\)|\(9\)%", signs)
    if not well_signed or len(currencies) + percent > 1 or (percent and "e" in digits.lower()):
        return None
    marks = grouped = ""
    for mark, other in (".,", ",."):
        decimals = f"([{mark}][09]+)?"
        thousands = rf"9{{1,3}}(?P<gap>[{other}'’\s])999((?P=gap)999)*"
        lakhs = rf"99?([{other}]99)+[{other}]999"
        if re.fullmatch(f"({thousands}|{lakhs}){decimals}", digits):
            marks, grouped = marks + mark, grouped + mark
        elif re.fullmatch(rf"[09]*{decimals}([eE][-+]?[09]+)?", digits):
            marks += mark
    negative = "-" in signs or "(" in signs
    return Shape(digits, marks, grouped, negative, percent, "".join(currencies)) if marks else None


def _count(counts: Mapping[Shape, int], test: Callable[[Shape], object]) -> int:
    return sum(count for shape, count in counts.items() if test(shape))


def _commoner_mark(counts: Mapping[Shape, int]) -> str | None:
    lead = _count(counts, lambda s: s.marks == ".") - _count(counts, lambda s: s.marks == ",")
    return None if lead == 0 else "." if lead > 0 else ","


def _column_mark(counts: Mapping[Shape, int], file_mark: str | None) -> str | None:
    """The column's own decimal mark if it shows one, and otherwise the file's."""
    mark = _commoner_mark(counts)
    # One slip such as 12,34 must not turn a column of thousands into decimals.
    common = 10 * _count(counts, lambda s: s.marks == mark) > _count(counts, lambda s: s.ambiguous)
    grouped = any(shape.marks == shape.grouped == mark for shape in counts)
    return mark if common or grouped else file_mark


def _doubts(counts: Mapping[Shape, int], mark: str | None) -> dict[Shape, str]:
    """The shapes that the column gives no one meaning, each with its remedy."""
    doubts = {}
    # 1,234 is a thousand beside 1,234.5 or among small whole numbers, but not beside 0.5 alone.
    separates = any(shape.marks == shape.grouped == mark for shape in counts) or all(
        shape.grouped or re.fullmatch("[09]{1,3}", shape.digits) for shape in counts
    )
    units = {shape: count for shape, count in counts.items() if set(shape.digits) - set("0.,")}
    in_percent = 2 * _count(units, lambda s: s.percent) >= sum(units.values())
    currencies = sorted({shape.currency for shape in counts} - {""})
    currency = max(currencies, key=lambda c: _count(counts, lambda s: s.currency == c), default="")
    for shape in counts:
        unsettled = mark is None and ("," in shape.digits or shape.currency)
        if (mark or ".") not in shape.marks:
            doubts[shape] = MIXED_MARKS
        elif shape.ambiguous and (unsettled or (shape.grouped == mark and not separates)):
            doubts[shape] = EITHER_MARK
        elif shape in units and shape.percent != in_percent:  # Zero is zero in any unit.
            doubts[shape] = MIXED_PERCENT
        elif shape.currency not in ("", currency):
            doubts[shape] = MIXED_CURRENCIES
    return doubts
