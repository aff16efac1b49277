"""The report's tables as LaTeX, and the numbers behind them as CSV."""

import re
from itertools import accumulate
from pathlib import Path

import polars as pl

from cavb.errors import FolderError
from cavb.evaluation.analysis import Analysis
from cavb.files import Output, check_outputs
from cavb.report.contents import EXHIBITS
from cavb.report.summary.fairness import unlike_treatment
from cavb.report.tables.scores import study_tables
from cavb.report.tables.table import Table
from cavb.report.words import with_notes
from cavb.storage.manifest import MANIFEST
from cavb.storage.spreadsheets import guarded

# The attributes of a study that are written in full precision.
FRAMES = (
    *("metrics", "intervals", "comparisons", "confidence_sets", "seeds", "economics", "portfolios"),
    *("deciles", "rank_correlations", "alphas", "pricing_errors", "importance", "attention"),
    *("loadings", "factors", "calibration", "heads", "tuning", "failed", "decay", "learners"),
    *("benchmarks", "costs", "limits", "attribution", "risk_attribution", "portfolio_risk"),
    *("exposures", "capacity", "aum_curves", "risk_test"),
)
_PREAMBLE = "% Needs \\usepackage{booktabs,longtable}\n"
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


def write_tables(study: Analysis, folder: Path) -> None:
    def output(name: str) -> Output:
        return Output(folder / name, "exported table", study.inputs)

    if (folder / MANIFEST).exists():
        raise FolderError(
            f"{folder} is a study folder, and these tables would replace its own.\n"
            f"Name another, such as {folder / 'tables'}."
        )
    # Which LaTeX tables there are is known only after they are built, so these are checked first.
    check_outputs(output(f"{name}.csv") for name in FRAMES)
    headline = study_tables(study)
    # An exported table is read without the summary, which otherwise says this.
    headline["r2"] = with_notes(headline["r2"], *unlike_treatment(study))
    frames = {name: getattr(study, name) for name in FRAMES}
    frames |= {name: _as_frame(table) for name, table in headline.items()}
    tables = {name: [table] for name, table in headline.items()} | {
        name: [shown for _, shown in exhibit.versions(study) if isinstance(shown, Table)]
        for name, exhibit in EXHIBITS.items()
    }
    texts = {f"{name}.csv": guarded(frame).write_csv() for name, frame in frames.items()} | {
        f"{name}.tex": _PREAMBLE + "\n".join(map(as_latex, each))
        for name, each in tables.items()
        if each
    }
    check_outputs(map(output, texts))
    for name, text in texts.items():
        with output(name).writing() as partial:
            partial.write_text(text, encoding="utf-8", newline="")


def _as_frame(table: Table) -> pl.DataFrame:
    headings = [" ".join(column).strip() for column in table.columns]
    rows = [[*labels, *(cell.text for cell in cells)] for labels, cells in table.rows]
    return pl.DataFrame(rows, [*table.labels, *headings], orient="row").with_columns(
        pl.nth(0).replace("", None).forward_fill(),
        pl.col(headings).str.replace_all(",", "").cast(pl.Float64, strict=False),
    )


def as_latex(table: Table) -> str:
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
            [*map(_text, labels), *(_MARKS[cell.place].format(_cell(cell.text)) for cell in cells)]
        )
        for labels, cells in table.rows
    ]
    columns = "{" + "l" * len(table.labels) + "r" * len(table.columns) + "}"
    title = re.sub(r"^Table \d\. ", "", table.title)  # LaTeX numbers tables itself.
    caption = rf"\caption{{{_text(title)}}}"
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
    opening = r"\begin{table}[htbp]\centering\footnotesize\setlength{\tabcolsep}{3pt}"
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
