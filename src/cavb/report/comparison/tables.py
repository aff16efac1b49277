"""The tables of a comparison of studies."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from cavb.evaluation.comparison.compared import ENTRY, Compared
from cavb.evaluation.significance import FEWEST_MONTHS, SIZE
from cavb.evaluation.standard_errors import interval_error
from cavb.report.comparison.sentences import SCORES, findings, trading
from cavb.report.entries import empty_portfolios
from cavb.report.tables.errors import error_text, with_errors_note
from cavb.report.tables.subsamples import score_interval
from cavb.report.tables.table import Cell, Table
from cavb.report.words import BLANK, IN_CASH, TOO_SHORT, UNKNOWN, entry_name, p_value, score_text
from cavb.storage.tables import Key

Entry = tuple[str, str, int]
Row = Mapping[str, Any]
_TESTS = (
    "The tests are paired by month, with Newey-West errors: Diebold-Mariano for R², and tests of "
    "the difference for rank correlations and Sharpe ratios. Bold means better, with a p of 0.05 "
    "or less, unless a result was set aside or lost its capital. Each is tested alone, so up to "
    "one in twenty will pass by luck."
)


def comparison_tables(found: Compared) -> dict[str, Table]:
    """By the names of the files that they are exported to."""
    tables = {"comparison": scores_table(found)}
    if found.counterparts:
        title = f"Each model less the same model in {found.first}"
        tables["same_model"] = _leads(found, title, found.counterparts)
    if set(rivals := _against_baseline(found)) - set(found.counterparts):
        title = f"Each model less {entry_name(found.baseline)} in {found.first}"
        tables["across_models"] = _leads(found, title, rivals)
    if len(found.settings):
        tables["unlike_settings"] = _settings(found)
    return tables


def references(found: Compared) -> dict[Entry, Key]:
    """What the main table holds each entry against: its counterpart, or else the baseline."""
    return _against_baseline(found) | found.counterparts


def scores_table(found: Compared) -> Table:
    scores, rivals = _shown(found), references(found)
    estimates = _by_score(found.scores)
    tests, rows = _tests(found, rivals), []
    empty = {
        (name, model, k, f"sharpe_{portfolio}")
        for name, study in found.studies.items()
        for model, k, portfolio in empty_portfolios(study)
    }
    for entry, labels in _labels(found):
        cells: list[str | Cell] = []
        for score in scores:
            own, test = estimates.get((*entry, score)), tests.get((*entry, score))
            cells += [
                IN_CASH if (*entry, score) in empty else _cell(score, own, "estimate", test),
                p_value(test["p_value"]) if test else BLANK,
            ]
        rows.append([*labels, entry_name(rivals[entry]) if entry in rivals else "none", *cells])
    table = Table.of(
        "The studies on their common months",
        ["Study", "Model", "Tested against"],
        [f"{SCORES[score][1]}/{part}" for score in scores for part in ("Score", "p")],
        rows,
        f"Each p is for no difference from the model that its row names, in {found.first}. "
        + _method(found),
    )
    return with_errors_note(table)


def brief_table(found: Compared) -> Table:
    """The main table, narrow enough for a terminal."""
    full, scores = scores_table(found), _shown(found)
    kept = [place for place, score in enumerate(scores) if score != "predictive_r2"]
    rows = [
        (labels[:2], [Cell(cells[2 * i].text, error=cells[2 * i + 1].text) for i in kept])
        for labels, cells in full.rows
    ]
    columns = [tuple(SCORES[scores[place]][1].split(" ", 1)) for place in kept]
    note = (
        f"In brackets is the p-value of a paired test against the same model in {found.first}, or "
        f"else against its {entry_name(found.baseline)}. Sharpe ratios are after costs."
    )
    return Table(full.title, full.labels[:2], [(top, under) for top, under in columns], rows, note)


def scores_frame(found: Compared) -> pl.DataFrame:
    """The main table in full precision, with each score's standard error and difference."""
    rivals = _rivals(found, references(found))
    frame = found.entries.join(rivals, ENTRY, "left", maintain_order="left")
    tests = found.tests.join(rivals, rivals.columns, "semi")
    for score in _shown(found):
        own = found.scores.filter(score=score)
        limits = own.select("estimate", "low", "high").to_numpy()
        errors = pl.Series(f"{score}_error", [interval_error(*row) for row in limits], pl.Float64)
        own = own.select(*ENTRY, pl.col("estimate").alias(score), errors.fill_nan(None))
        measures = pl.col("difference", "p_value").name.prefix(f"{score}_")
        for columns in (own, tests.filter(score=score).select(*ENTRY, measures)):
            frame = frame.join(columns, ENTRY, "left", maintain_order="left")
    months = found.studies[found.first].months
    ends: dict[str, Any] = {
        "months": len(months),
        "first_month": months[0],
        "last_month": months[-1],
    }
    said = findings(found)
    headings = "Lost capital", "Held nothing", "Made comparable", "Not like for like"
    notes = " ".join(said[h] for h in headings if h in said)
    return frame.select(
        pl.exclude("set_aside"), "set_aside", **ends, note=pl.lit(notes or None, pl.String)
    )


def _leads(found: Compared, title: str, rivals: Mapping[Entry, Key]) -> Table:
    tests, rows = _tests(found, rivals), list[list[str | Cell]]()
    scores = [score for score in SCORES if any(score == key[-1] for key in tests)]
    for entry, labels in _labels(found):
        own = {score: tests.get((*entry, score)) for score in scores}
        if not any(own.values()):
            continue
        leads = [_cell(score, test, "difference", test) for score, test in own.items()]
        rows.append([*labels, "difference", *leads])
        if len(found.period) >= FEWEST_MONTHS:
            rows.append([BLANK, BLANK, "95% interval", *map(score_interval, own, own.values())])
    headings = [SCORES[score][1] for score in scores]
    table = Table.of(title, ["Study", "Model", "Row"], headings, rows, _method(found))
    return with_errors_note(table)


def _cell(score: str, row: Row | None, column: str, test: Row | None) -> Cell:
    """A score or a difference, with its standard error. Bold is better, by the `test`."""
    if row is None or row[column] is None:
        return Cell(BLANK)
    beside = row if column == "difference" else None  # Only a difference has its interval shown.
    error = error_text(score, row, column, beside)
    return Cell(score_text(score, row[column], beside), _is_better(test), error)


def _settings(found: Compared) -> Table:
    rows = [
        [setting, *own["value"].fill_null(UNKNOWN)]
        for (setting,), own in found.settings.group_by("setting", maintain_order=True)
    ]
    return Table.of("The settings that differ", ["Setting", *found.given], [], rows)


def _against_baseline(found: Compared) -> dict[Entry, Key]:
    entries = found.entries.select(ENTRY).rows()
    return {each: found.baseline for each in entries if each != (found.first, *found.baseline)}


def _rivals(found: Compared, rivals: Mapping[Entry, Key]) -> pl.DataFrame:
    names = found.tests.select(*ENTRY, "rival", "rival_k").schema
    return pl.DataFrame([(*entry, *key) for entry, key in rivals.items()], names, orient="row")


def _tests(found: Compared, rivals: Mapping[Entry, Key]) -> dict[tuple, Row]:
    pairs = _rivals(found, rivals)
    return _by_score(found.tests.join(pairs, pairs.columns, "semi"))


def _by_score(table: pl.DataFrame) -> dict[tuple, Row]:
    return {tuple(row[name] for name in (*ENTRY, "score")): row for row in table.rows(named=True)}


def _labels(found: Compared) -> Iterator[tuple[Entry, tuple[str, str]]]:
    for study, model, k, evidence in found.entries.rows():
        yield (study, model, k), (study, entry_name((model, k)) + " (set aside)" * bool(evidence))


def _shown(found: Compared) -> list[str]:
    return [score for score in SCORES if score in found.scores["score"]]


def _is_better(test: Row | None) -> int:
    if test is None or test["p_value"] is None or test["set_aside"] or test["ruined"]:
        return 0
    return int(test["p_value"] <= SIZE and test["difference"] > 0)


def _method(found: Compared) -> str:
    """A table may be read without the page, so it says what is not like for like."""
    said, (way, *others) = findings(found), trading(found)
    notes = [
        _TESTS if len(found.period) >= FEWEST_MONTHS else f"There are no tests: {TOO_SHORT}.",
        "Sharpe ratios are after costs" + ("." if others else f"; the deciles are {way}."),
        *(said.get(h) for h in ("Made comparable", "Not like for like", "Lost capital")),
        said.get("Held nothing"),
    ]
    if "Set aside" in said:
        notes.append("The scores of a model that is set aside cannot be honest.")
    return " ".join(filter(None, notes))
