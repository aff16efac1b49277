"""A description's tables and figures by the names of their files, and its page."""

from cavb.evaluation.characteristics.results import Described
from cavb.files import Output
from cavb.report.characteristics import figures, returns, statistics
from cavb.report.characteristics.findings import doubts, findings, sample_words, timing
from cavb.report.characteristics.words import period, strongest, view_slug
from cavb.report.figures.style import Figure
from cavb.report.render.frame import Card, Omission, Section, Size, Text, templates, write_page
from cavb.report.tables.table import Table

# A table with a row for each of more characteristics than this starts folded.
_LONG = 30


def all_tables(found: Described) -> dict[str, Table]:
    tables = {
        "sample": statistics.sample_table(found),
        "summary": statistics.summary_table(found),
        "correlations": statistics.correlation_table(found),
    }
    if len(found.views) > 1:
        tables["weightings"] = returns.spread_table(found)
    for view in found.views:
        tables[f"deciles_{view_slug(view)}"] = returns.decile_table(found, view)
        tables[f"long_short_{view_slug(view)}"] = returns.long_short_table(found, view)
    last = {"decay": returns.decay_table(found), "fama_macbeth": returns.regression_table(found)}
    return tables | last


def all_figures(found: Described) -> dict[str, Figure]:
    drawn = [figures.stocks]
    if len(found.names) > 1:
        drawn.append(figures.correlations)
    if len(strongest(found)):
        drawn += [figures.spreads, figures.deciles, figures.cumulative, figures.decay]
    return {draw.__name__: draw(found) for draw in drawn}


def notebook_html(found: Described) -> str:
    tables = [returns.long_short_table(found, found.view), returns.regression_table(found)]
    template = templates().get_template("notebook.html")
    return template.render(verdict=findings(found), warnings=doubts(found), tables=tables)


def write_description(found: Described, output: Output) -> None:
    tables, drawn = all_tables(found), all_figures(found)
    long: Size = "folded" if len(found.names) > _LONG else "wide"

    def cards(shown: dict[str, Table] | dict[str, Figure], size: Size, *names: str) -> list[Card]:
        return [Card(shown[name], size, name) for name in names if name in shown]

    def of_views(leading: bool) -> list[str]:
        views = [view for view in found.views if (view == found.view) == leading]
        return [f"{kind}_{view_slug(view)}" for view in views for kind in ("long_short", "deciles")]

    missing = {
        "the panel has no market caps": ["Value weights", "Sorts without microcaps"]
        * (len(found.views) == 1),
        "no --factor-file was given": [] if found.factors else ["Alphas"],
    }
    sections = [
        Section(
            "sorts",
            "Decile sorts",
            "What the stocks with the highest values of each characteristic earned over those "
            "with the lowest, and what it cost to trade them.",
            cards(drawn, "wide", "spreads", "deciles", "cumulative")
            + cards(tables, long, *of_views(leading=True), "weightings")
            + cards(tables, "folded", *of_views(leading=False)),
            "Sorts",
            [Omission(names, why) for why, names in missing.items() if names],
        ),
        Section(
            "decay",
            "Decay",
            "How long a sort keeps its value. One that lasts can be traded slowly, and so cheaply.",
            cards(drawn, "wide", "decay") + cards(tables, long, "decay"),
            "Decay",
        ),
        Section(
            "regressions",
            "Fama-MacBeth regressions",
            "Which characteristics predict returns, alone and once the others are allowed for.",
            cards(tables, long, "fama_macbeth"),
            "Regressions",
        ),
        Section(
            "statistics",
            "Statistics and correlations",
            "The characteristics in their own units, and how alike their rankings are.",
            cards(tables, long, "summary")
            + cards(drawn, "wide", "correlations")
            + cards(tables, "wide", "correlations"),
            "Statistics",
        ),
        Section(
            "sample",
            "The sample",
            timing(found),
            cards(drawn, "wide", "stocks")
            + cards(tables, "wide", "sample")
            + ([Card(Text("What was done to the data", lines=found.notes))] if found.notes else []),
            "Sample",
        ),
    ]
    title = f"The characteristics of {found.source}"
    write_page(
        output,
        title,
        findings(found),
        sections,
        lead=sample_words(found),
        warnings=doubts(found),
        period=period(found),
    )
