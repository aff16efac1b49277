"""A table as LaTeX."""

import re
from itertools import accumulate

from cavb.report.tables.table import Table

_MARKS = ("{}", r"\textbf{{{}}}", r"\underline{{{}}}")
_ROWS_ON_A_PAGE = 40
_LATEX = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        **dict.fromkeys(map(chr, range(32)), " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as options of the line break before.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "²": r"\textsuperscript{2}",
    }
)


def as_latex(table: Table, label: str = "", period: str = "") -> str:
    """A float to paste into a paper. Its caption ends with the `period`, if one is given."""
    head = [_row([*map(_text, table.labels), *(_text(name) for _, name in table.columns)])]
    if table.groups:
        spans = [rf"\multicolumn{{{width}}}{{c}}{{{_text(name)}}}" for name, width in table.groups]
        ends = accumulate((width for _, width in table.groups), initial=len(table.labels))
        rules = [
            rf"\cmidrule(lr){{{before + 1}-{before + width}}}"
            for before, (name, width) in zip(ends, table.groups, strict=False)
            if name
        ]
        head = [_row([""] * len(table.labels) + spans), " ".join(rules), *head]
    body = [
        _row(
            [*map(_text, labels), *(_MARKS[cell.place].format(_cell(str(cell))) for cell in cells)]
        )
        for labels, cells in table.rows
    ]
    columns = "{" + "l" * len(table.labels) + "r" * len(table.columns) + "}"
    title = re.sub(r"^Table \d\. ", "", table.title)  # LaTeX numbers tables itself.
    title += f", {period}" if period else ""
    caption = rf"\caption{{{_text(title)}}}" + (rf"\label{{{label}}}" if label else "")
    head, note = (
        [r"\toprule", *head, r"\midrule"],
        rf"\par\smallskip\noindent {_text(table.note)}\par",
    )
    if len(body) > _ROWS_ON_A_PAGE:
        grid = [
            rf"\begin{{longtable}}{columns}",
            rf"{caption} \\",
            *head,
            *body,
            r"\bottomrule",
            r"\end{longtable}",
        ]
        return "\n".join([r"{\footnotesize", *grid, note, "}", ""])
    grid = [rf"\begin{{tabular}}{columns}", *head, *body, r"\bottomrule", r"\end{tabular}"]
    opening = r"\begin{table}[!htbp]\centering\footnotesize\setlength{\tabcolsep}{3pt}"
    return "\n".join([opening, caption, *grid, note, r"\end{table}", ""])


def _text(text: str) -> str:
    return text.translate(_LATEX)


def _cell(text: str) -> str:
    """A number's sign is a minus, not a hyphen."""
    return " ".join(
        f"$-${word[1:]}" if word[:1] == "-" else word for word in _text(text).split(" ")
    )


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
