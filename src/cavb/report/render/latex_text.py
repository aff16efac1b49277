"""Any text as LaTeX that pdflatex sets with no package, and how wide it will be."""

import re
import unicodedata
from functools import lru_cache

# pdflatex has no font for Chinese or Cyrillic, so it shows such a character's code. XeLaTeX and
# LuaLaTeX show the character.
UNICODE_MACRO = r"\providecommand{\cavbchar}[2]{\ifdefined\Umathcode#2\else{[}#1{]}\fi}"

_GREEK = {
    **{char: unicodedata.name(char).split()[-1].lower() for char in "αβγδζηθικμνξπρστυφχψω"},
    **{char: unicodedata.name(char).split()[-1].title() for char in "ΓΔΘΞΠΣΥΦΨΩ"},
    **{"ε": "varepsilon", "ς": "varsigma", "λ": "lambda", "Λ": "Lambda"},
}
_SIGNS = {
    **{"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "±": "pm", "×": "times", "·": "cdot"},
    **{"√": "surd", "∞": "infty", "→": "rightarrow", "†": "dagger", "‡": "ddagger"},
}
_LETTERS = {
    **{"ß": "ss", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "ı": "i", "£": "pounds"},
    **{"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "…": "dots", "€": "texteuro"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_CHARACTERS = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"$\\{name}$" for char, name in (_GREEK | _SIGNS).items()},
    **{char: f"\\{name}{{}}" for char, name in _LETTERS.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textmd{\textless}",
    ">": r"\textmd{\textgreater}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as options of the line break before.
    **{char: f"{{{char}}}" for char in "[]*`"},
    **{"²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}", "°": r"$^\circ$", "−": "$-$"},
    **{"–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''", '"': "''", "′": "$'$"},
}
# In ems of Computer Modern, rounded up.
_WIDTHS = {
    char: width
    for chars, width in {
        "il.,:;'’‘!|[]`": 0.28,
        " fj-": 0.34,
        "rstI()_²": 0.4,
        "cez": 0.45,
        '0123456789ago/$*?{}\\~^"“”': 0.5,
        "bdhknpquvxyJS": 0.56,
        "w−+=<>&ABCDEFGHKLNOPQRTUVXYZ": 0.78,
    }.items()
    for char in chars
}
_WIDEST, _CODE = 1.03, 3.7
_MINUS = re.compile(r"(?:(?<![^\s(\[=,])|(?<=\de))-(?=\.?\d)")
_BREAK = r"\allowbreak{}"


@lru_cache(2**14)
def escaped(text: str, room: float = 12) -> str:
    """A word that is wider than `room`, in ems, may be broken at the end of a line."""
    words = (_word(word, room) for word in _tidied(text).split(" "))
    return re.sub(r"(?<!\S)''(?=\S)", "``", " ".join(words))


@lru_cache(2**14)
def width(text: str) -> float:
    """In ems; if anything, too large."""
    return _width(_tidied(text))


def widest_word(text: str) -> float:
    return max(map(width, text.split()), default=0)


def _tidied(text: str) -> str:
    """On one line, and with a minus, not a hyphen, as a number's sign."""
    return _MINUS.sub("−", " ".join(unicodedata.normalize("NFC", text).split()))


def _word(word: str, room: float) -> str:
    if _width(word) <= room:
        # Two hyphens, as in an option's name, would be joined into a dash.
        return "{}".join("".join(map(_character, part)) for part in re.split("(?<=-)(?=-)", word))
    parts = re.split(r"(?<=[-_/.,])(?=.)", word)
    return _BREAK.join(
        ("" if _width(part) <= room else _BREAK).join(map(_character, part)) for part in parts
    )


@lru_cache(4096)
def _character(char: str) -> str:
    if char in _CHARACTERS:
        return _CHARACTERS[char]
    if unicodedata.category(char).startswith(("C", "M")):  # It has no shape of its own.
        return ""
    if char.isascii():
        return char
    parts = unicodedata.normalize("NFKD", char)
    if parts == char or not (parts[0].isascii() or parts[0] in _CHARACTERS):
        return rf"\cavbchar{{{ord(char):04X}}}{{{char}}}"
    plain = "".join(map(_character, parts))
    accents = [_ACCENTS[part] for part in parts if part in _ACCENTS]
    return f"\\{accents[0]}{{{plain}}}" if accents and plain.isalpha() else plain


@lru_cache(4096)
def _width(text: str) -> float:
    return sum(_WIDTHS.get(char) or _unusual_width(char) for char in text)


def _unusual_width(char: str) -> float:
    if r"\cavbchar" in _character(char):
        return _CODE
    parts = unicodedata.normalize("NFKD", char)
    return sum(_WIDTHS.get(part, _WIDEST) for part in parts if not unicodedata.combining(part))
