"""An HTML page that opens offline: a title, leading findings, and sections of tables and figures.

Jinja escapes all text that goes into it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from cavb.files import Output
from cavb.report.figures.style import TEMPLATE, Figure
from cavb.report.render.store import Store
from cavb.report.tables.table import Table

Size = Literal["third", "half", "wide", "folded"]


@dataclass(frozen=True)
class Text:
    """A card of words: terms with their meanings, a list of lines, or code."""

    title: str
    terms: Mapping[str, str] = field(default_factory=dict)
    lines: Sequence[str] = ()
    code: str = ""
    note: str = ""


@dataclass(frozen=True)
class Card:
    """A table, figure or text, and the room that it takes.

    `name` names its downloads. A card with a `choice` shows only while the menus are set to that.
    """

    shown: Table | Figure | Text
    size: Size = "wide"
    name: str = ""
    choice: str = ""


@dataclass(frozen=True)
class Omission:
    """What a section leaves out, and why."""

    names: Sequence[str]
    reason: str
    choice: str = ""


@dataclass(frozen=True)
class Section:
    """A heading, a few sentences, and cards. A bare table, figure or text is a wide card.

    `name` is its place in the address, and `link` its words in the page's top bar, if it is there.
    """

    name: str
    title: str
    lead: str
    cards: Sequence[Card | Table | Figure | Text]
    link: str = ""
    left_out: Sequence[Omission] = ()


@cache
def templates() -> Environment:
    found = Environment(
        loader=PackageLoader("cavb.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    found.tests["figure"] = lambda shown: isinstance(shown, Figure)
    found.tests["table"] = lambda shown: isinstance(shown, Table)
    return found


def write_page(
    output: Output,
    title: str,
    findings: Mapping[str, str],
    sections: Sequence[Section],
    *,
    lead: str = "",
    warnings: Sequence[str] = (),
    footer: str = "",
    period: str = "",
    see: Mapping[str, str] | None = None,
    menus: Mapping[str, Any] | None = None,
) -> None:
    """Write one HTML file that needs no network.

    Parameters
    ----------
    output
        The file.
    title, lead
        The page's heading, and the sentences below it.
    findings, warnings
        What the page leads with: each finding's heading and sentences, then any doubts.
    sections
        The tables and figures.
    footer
        The last line.
    period
        The months that the tables cover, for their captions in LaTeX.
    see
        Links that end the lead: a section's name, and the words that go before its title.
    menus
        The models and Ks to choose from, if some cards are for one `choice`.
    """
    cards = {section.name: list(map(_named_card, section.cards)) for section in sections}
    has_figures = any(isinstance(card.shown, Figure) for each in cards.values() for card in each)
    page = (
        templates()
        .get_template("page.html")
        .render(
            title=title,
            lead=lead,
            verdict=findings,
            warnings=warnings,
            sections=sections,
            cards=cards,
            footer=footer,
            see=see or {},
            menus=menus,
            store=Store(period),
            page={"template": TEMPLATE, "menus": menus},
            plotly=Markup(get_plotlyjs() if has_figures else ""),
        )
    )
    with output.writing() as partial:
        partial.write_text(page, encoding="utf-8")


def _named_card(shown: Card | Table | Figure | Text) -> Card:
    card = shown if isinstance(shown, Card) else Card(shown)
    from_title = "_".join(re.findall("[a-z0-9]+", card.shown.title.lower()))[:60]
    return card if card.name else replace(card, name=from_title or "table")
