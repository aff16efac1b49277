"""Which column of a plain panel is which."""

import re
from collections.abc import Collection, Sequence

from cavb.data.io.ledger import Ledger
from cavb.data.io.limits import MAX_CHARACTERISTICS, refuse_above
from cavb.data.io.rows import Layout
from cavb.data.io.tables import Table
from cavb.data.schema.identifiers import is_key
from cavb.errors import DataError, require
from cavb.panel.history_names import with_history_names
from cavb.settings.data import SIDES, DataSettings
from cavb.words import among, bare

# What pandas and R call the row numbers that they write.
_NAMELESS = re.compile(r"|unnamed: \d+|__index_level_\d+__|\.\.\.\d+")
# What market caps are often called, less letter case and spacing.
_LIKE_A_CAP = re.compile(r"(market|mkt)(cap|val|eq).*|m?cap|mve?|me")
_REQUIRED = {"date_column": "dates", "id_column": "stock ids", "return_column": "returns"}
_OPTIONAL = {
    "cap_column": "market caps",
    "rf_column": "risk-free rates",
    "eligible_column": "eligibility",
    "sector_column": "sectors",
    "spread_column": "spreads",
    "volume_column": "values traded",
    "benchmark_column": "benchmark weights",
}
# These are characteristics too, like any other numeric column. The next are only if asked for.
_ALSO_CHARACTERISTICS = ("spread_column", "volume_column")
_CHARACTERISTICS_IF_NAMED = ("cap_column", "benchmark_column")


def plain_layout(table: Table, settings: DataSettings, ledger: Ledger) -> Layout:
    roles = {}
    for option, what in (_REQUIRED | _OPTIONAL).items():
        name = getattr(settings, option)
        usual = name == getattr(DataSettings, option)
        if option in _OPTIONAL and (not name or (usual and table.find(name) is None)):
            continue
        remedy = f"Name the column of {what} with --{option.replace('_', '-')}."
        roles[option] = table.require(name, remedy=remedy)
    require(
        len(set(roles.values())) == len(roles),
        "Two of the --...-column options name the same column.\nGive each its own.",
    )

    def present(**options: str) -> dict[str, int]:
        return {key: roles[option] for key, option in options.items() if option in roles}

    rates = present(rf="rf_column")
    if rates and settings.risk_free is not None:
        raise DataError(
            f"{table.name} has a risk-free rate of its own, in {table.columns[rates['rf']]!r}.\n"
            'Leave out --risk-free, or pass --rf-column "" to use that file instead.'
        )
    if rates and settings.returns_are_excess:
        reason = f"{settings.return_column} is an excess return already"
        ledger.ignored[table.columns[rates.pop("rf")]] = reason

    taken = {option: at for option, at in roles.items() if option not in _ALSO_CHARACTERISTICS}
    reserved = [at for option, at in taken.items() if option not in _CHARACTERISTICS_IF_NAMED]
    # A column that is left without its role, such as an unwanted `mktcap`, gets no other.
    unused = [getattr(DataSettings, key) for key in _OPTIONAL if not getattr(settings, key)]
    others = [
        position
        for position, name in enumerate(table.columns)
        if position not in taken.values() and not among(name, filter(None, unused))
    ]
    numbers = present(mktcap="cap_column", **SIDES)
    numbers.pop("sectors", None)
    characteristics = choose_characteristics(
        table, others, reserved, settings.characteristics, settings.exclude, ledger
    )
    if settings.cap_column and "cap_column" not in roles:
        names = (table.columns[at] for at in characteristics)
        ledger.remarks += [
            f"{name} is taken for a characteristic, and the panel has no market caps. If it holds "
            "them, name it with --cap-column."
            for name in names
            if _LIKE_A_CAP.fullmatch(bare(name))
        ][:1]
    return Layout(
        date=roles["date_column"],
        id=roles["id_column"],
        labels=present(eligible="eligible_column", sectors="sector_column"),
        numbers=numbers,
        returns=present(ret="return_column") | rates,
        characteristics=characteristics,
        optional=() if settings.characteristics else set(others) - set(roles.values()),
    )


def choose_characteristics(
    table: Table,
    candidates: Sequence[int],
    reserved: Collection[int],
    chosen: Sequence[str],
    excluded: Sequence[str],
    ledger: Ledger,
) -> list[int]:
    """The `chosen` columns or else the `candidates`, less the `excluded`, in the file's order."""
    left_out = {table.require(name, remedy="Correct --exclude.") for name in excluded}
    positions = {table.require(name, remedy="Correct --characteristics.") for name in chosen}
    for position in sorted(positions.intersection(reserved)):
        raise DataError(
            f"{table.columns[position]!r} has another role in {table.name}, so it cannot be "
            "a characteristic.\nTake it out of --characteristics."
        )
    for position in () if chosen else candidates:
        name = table.columns[position]
        if position in left_out or _NAMELESS.fullmatch(name.lower()):
            continue
        if is_key(name):
            ledger.ignored[name] = "keys or codes by their names"
        else:
            table.find(name)  # Refuses a name that two columns have.
            positions.add(position)
    kept = sorted(positions - left_out)
    for name in sorted({table.columns[at] for at in kept} & set(with_history_names(()))):
        raise DataError(
            f"{table.name} has a column {name!r}, the name of one of cavb's history features.\n"
            "Rename it, or leave it out with --exclude."
        )
    remedy = "Choose some with --characteristics."
    refuse_above(MAX_CHARACTERISTICS, len(kept), table.name, "characteristics", remedy)
    return kept
