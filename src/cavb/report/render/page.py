"""A study's report, as a page and as a notebook's output."""

import json
from collections import defaultdict
from typing import Any

from cavb.evaluation.analysis import Analysis
from cavb.files import Output
from cavb.report.contents import SECTIONS
from cavb.report.cost_words import costs_charged, rebalancing
from cavb.report.entries import entries, entries_with_rules, factor_counts, k_beside
from cavb.report.figures.side_by_side import ranked_portfolios
from cavb.report.headings import headings
from cavb.report.render.frame import Card, Omission, Section, Size, Text, templates, write_page
from cavb.report.summary.description import describe, device_lines
from cavb.report.summary.guide import how_to_read
from cavb.report.summary.leaders import leading
from cavb.report.summary.verdict import verdict
from cavb.report.summary.warnings import warnings
from cavb.report.tables.scores import study_tables
from cavb.report.words import entry_name, has_no_k, model_name, weighting


def notebook_html(study: Analysis) -> str:
    return (
        templates()
        .get_template("notebook.html")
        .render(
            verdict=verdict(study), warnings=warnings(study), tables=study_tables(study).values()
        )
    )


def write_report(study: Analysis, output: Output) -> None:
    manifest = study.manifest
    subject = "A placebo: models" if manifest["settings"]["placebo"] else "Models"
    versions = ", ".join(f"{name} {version}" for name, version in manifest["versions"].items())
    write_page(
        output,
        f"{subject} of returns out of sample, {manifest['test_months']}",
        verdict(study),
        _sections(study),
        lead=_lead(study),
        warnings=warnings(study),
        footer=f"Data fingerprint {manifest['data']['fingerprint'][:16]}. {versions}.",
        period=manifest["test_months"],
        see={"guide": "The terms are explained under", "data": "Notes on the data are under"},
        menus=_menus(study),
    )


def _lead(study: Analysis) -> str:
    settings = study.manifest["settings"]
    sentences = [
        describe(study.manifest)[1 if settings["placebo"] else 0],
        f"The deciles are {weighting(settings)}, at {costs_charged(study)}{rebalancing(settings)}.",
    ]
    traded = settings.keys() - {"factor_file", "test_assets", "test_asset_returns"}
    if any(study.as_run.get(name) != settings[name] for name in traded):
        sentences.append("This report was rescored, so it differs from the folder's metrics.csv.")
    return " ".join(sentences + device_lines(study.manifest))


def _menus(study: Analysis) -> dict[str, Any]:
    keys, (best, _) = entries(study), leading(study)
    return {
        "entries": [(_in_menus(key), entry_name(key)) for key in keys],
        "ranked": [(_in_menus(key), portfolio) for key, portfolio in ranked_portfolios(study)],
        "factorsOf": {name: [k for model, k in keys if model == name] for name, _ in keys},
        "models": {name: model_name(name) for name, _ in keys},
        "factors": factor_counts(study),
        "fixed": {key[0]: key[1] for key in keys if has_no_k(key)},
        "opening": {"model": best[0], "k": k_beside(study, best)},
    }


def _sections(study: Analysis) -> list[Section]:
    manifest, words = study.manifest, headings(study)
    parts = {"scores": (_scores(study), list[Omission]())}
    parts |= {name: _exhibits(study, name) for name in SECTIONS}
    guide = [Card(Text(title, terms)) for title, terms in how_to_read(study).items() if terms]
    parts["guide"] = guide, []
    facts = describe(manifest) + manifest["data"]["checks"]["prepared"]
    settings = json.dumps(manifest["settings"], indent=2, ensure_ascii=False)
    parts["data"][0].insert(0, Card(Text("", lines=facts)))
    parts["settings"][0].append(Card(Text("Every setting", code=settings), "folded"))
    return [
        Section(name, words[name].title, words[name].lead, cards, words[name].link, left_out)
        for name, (cards, left_out) in parts.items()
    ]


def _scores(study: Analysis) -> list[Card]:
    factors = len(factor_counts(study))
    size: Size = "wide" if factors > 2 else "half"
    if factors < 2 and not entries_with_rules(study):
        size = "third"
    return [
        Card(table, "wide" if "Portfolio" in table.labels else size, name)
        for name, table in study_tables(study).items()
    ]


def _exhibits(study: Analysis, section: str) -> tuple[list[Card], list[Omission]]:
    """A section's cards, for every choice of model and K, and what each choice leaves out."""
    cards, left_out = [], defaultdict(list)
    for exhibit in SECTIONS[section]:
        for choice, shown in exhibit.versions(study):
            if isinstance(shown, str):
                left_out[shown, _in_menus(*choice)].append(exhibit.name)
            else:
                cards.append(Card(shown, exhibit.size, exhibit.slug, _in_menus(*choice)))
    return cards, [Omission(names, *why) for why, names in left_out.items()]


def _in_menus(choice: int | tuple[str, int] | str = "") -> str:
    """A K or an entry, as the page's script spells it."""
    return f"{choice[0]} {choice[1]}" if isinstance(choice, tuple) else str(choice)
