"""A comparison's figure, and its page."""

from itertools import cycle, islice

import polars as pl

from cavb.evaluation.comparison.compared import Compared
from cavb.files import Output
from cavb.report.comparison.sentences import findings
from cavb.report.comparison.tables import comparison_tables
from cavb.report.figures.style import PALETTE, Figure
from cavb.report.figures.subsamples import interval_plots
from cavb.report.render.frame import Card, Section, write_page
from cavb.report.words import entry_name


def scores_figure(found: Compared) -> Figure:
    parts = {}
    for name in found.studies:
        own = found.scores.filter(study=name)
        labels = [
            "(set aside) " * bool(evidence) + entry_name((model, k))
            for model, k, evidence in own.select("model", "k", "set_aside").rows()
        ]
        parts[name] = own.with_columns(group=pl.Series(labels, dtype=pl.String))
    note = (
        "Each line is a 95% interval. The studies meet the same months, so two lines can overlap "
        "while the difference between them is sure."
    )
    colours = list(islice(cycle(PALETTE), len(parts)))
    return interval_plots("Each study's models", note, parts, colours)


def write_comparison(found: Compared, output: Output) -> None:
    cards = {name: Card(table, name=name) for name, table in comparison_tables(found).items()}
    figure = Card(scores_figure(found), name="studies")
    sections = [Section("scores", "Scores", "", [cards["comparison"], figure], "Scores")]
    if tests := [cards[name] for name in ("same_model", "across_models") if name in cards]:
        lead = f"A difference is a model's score less that of its rival in {found.first}."
        sections.append(Section("tests", "Which differences are real", lead, tests, "Tests"))
    if settings := cards.get("unlike_settings"):
        sections.append(Section("settings", "Settings", "", [settings], "Settings"))
    write_page(
        output,
        f"{len(found.given)} studies compared, {found.period}",
        findings(found),
        sections,
        lead=f"Each is held against the first, {found.first}. Nothing was refitted.",
        period=str(found.period),
    )
