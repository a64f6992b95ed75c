"""Match the rows of two tables: by id, or else by order."""

from dataclasses import dataclass

import numpy as np

from evalkit.data import Array, Coded, Notes
from evalkit.errors import InputError, counted, listing, quoted
from evalkit.readers import cells, columns, names
from evalkit.readers.table import Table


@dataclass(frozen=True)
class Match:
    order: Array | None  # the labels' row for each row of the table; None where they stand in the same order
    ids: tuple[str, str] | None


def id_columns(table: Table, labels: Table, option: str | None) -> tuple[str, str] | None:
    """The id column in each: the one named, or else one that both have and that looks like an id."""
    if option is not None:
        return table.find(option, "--id"), labels.find(option, "--id")
    if not table.headed or not labels.headed or len(table.names) == 1 or len(labels.names) == 1:
        return None
    theirs = {names.key(name): name for name in labels.names}
    shared = [(name, theirs[names.key(name)]) for name in table.names if names.key(name) in theirs]
    named = [pair for pair in shared if names.is_id(pair[0])]
    unnamed = [pair for pair in shared if not names.is_conventional(pair[0]) and _may_be_id(labels, pair[1])]
    unique = [pair for pair in named + unnamed if _starts_unique(table, pair[0]) and _starts_unique(labels, pair[1])]
    return next(iter(unique + named), None)


def own_id(table: Table, option: str | None) -> str | None:
    """The column that identifies the rows of one table, if it has one."""
    if option is not None:
        return table.find(option, "--id")
    return next((name for name in table.names if names.is_id(name) and _starts_unique(table, name)), None)


def match_rows(table: Table, labels: Table, option: str | None, notes: Notes) -> Match:
    pair = id_columns(table, labels, option)
    if pair is None:
        _check_order(table, labels, notes)
        return Match(None, None)
    ours, theirs = read_ids(table, pair[0]), read_ids(labels, pair[1])
    notes.remark(f"Matched the rows of {table.name} and {labels.name} by {quoted(pair[0])}.")
    notes.settings["id"] = pair[0]
    if same_ids(ours, theirs):
        return Match(None, pair)
    _refuse_repeats(table, ours)
    _refuse_repeats(labels, theirs)
    order = order_like(ours, theirs)
    if order is None:
        raise InputError(_mismatch(table.name, ours, labels.name, theirs))
    return Match(order, pair)


def read_ids(table: Table, name: str) -> Coded:
    ids = table.text(name)
    if (empty := columns.rows_where(ids, "".__eq__)) is not None:
        raise InputError(f"{table.first(empty, name)} is missing. Give every row an id.")
    return ids


def same_ids(ours: Coded, theirs: Coded) -> bool:
    """Whether both have the same id in every row."""
    if ours.values == theirs.values or len(ours.values) == len(ours.codes):
        return ours.values == theirs.values and np.array_equal(ours.codes, theirs.codes)
    return np.array_equal(np.array(ours.values, object)[ours.codes], np.array(theirs.values, object)[theirs.codes])


def order_like(ours: Coded, theirs: Coded) -> Array | None:
    """For each of our rows, their row with the same id; None unless both hold the same ids, once each."""
    if not len(ours.codes) == len(ours.values) == len(theirs.codes) == len(theirs.values):
        return None
    for spell in (str, _as_number):  # a spreadsheet may have turned 007 into 7, or pandas 7 into 7.0
        position = {spell(text): at for at, text in enumerate(theirs.values)}
        found = np.array([position.pop(spell(text), -1) for text in ours.values])
        if found.min() >= 0:
            return np.argsort(theirs.codes).take(found[ours.codes])
    return None


def _as_number(text: str) -> str:
    return cells.similar_label(text) if cells.is_plain_number(text) else text


def _starts_unique(table: Table, name: str) -> bool:
    head = table.head(name)
    return len(set(head)) == len(head)


def _may_be_id(table: Table, name: str) -> bool:
    """A first column of distinct texts or whole numbers, as in a Kaggle solution."""
    is_first = name == table.names[0] and not any(names.is_id(other) for other in table.names)
    return is_first and table.kind(name) in ("text", "whole") and len(table.head(name)) > 2


def _refuse_repeats(table: Table, ids: Coded) -> None:
    if len(ids.values) < len(ids.codes):
        repeated = np.flatnonzero(np.bincount(ids.codes) > 1)
        second = int(np.flatnonzero(ids.codes == repeated[0])[1])
        raise InputError(
            f"{table.where(second, ids.name)}: duplicate id. More than one row has "
            f"{listing(ids.values[code] for code in repeated)}. Keep one row for each, or choose another --id."
        )


def _mismatch(our_name: str, ours: Coded, their_name: str, theirs: Coded) -> str:
    def only(first: Coded, second: Coded) -> list[str]:
        known = set(map(_as_number, second.values))
        return [text for text in first.values if _as_number(text) not in known]

    faults = [
        f"{counted(len(ids), 'id')} {how} ({listing(ids, 5)})"
        for ids, how in ((only(theirs, ours), "missing"), (only(ours, theirs), "extra"))
        if ids
    ]
    return (
        f"{our_name} has {' and '.join(faults) or 'ids spelled otherwise'}, compared with {their_name}, in column "
        f"{quoted(ours.name)}. Both files need the same ids; to match by another column, pass --id."
    )


def _check_order(table: Table, labels: Table, notes: Notes) -> None:
    if len(table) != len(labels):
        off_by_one = abs(len(table) - len(labels)) == 1
        raise InputError(
            f"{table.name} has {counted(len(table), 'row')} and {labels.name} has {len(labels):,}. With no id column "
            f"in both (--id), rows match by order, so they need the same number."
            + " If a header was taken for data, or data for a header, set --header-row."
            * off_by_one
        )
    if table.store.gaps and labels.store.gaps and table.store.gaps != labels.store.gaps:
        raise InputError(
            f"{table.name} and {labels.name} have empty rows in different places, so matching by order would pair "
            "the wrong rows. Remove those cases from both files, or add an id column."
        )
    notes.remark(f"Matched the rows of {table.name} and {labels.name} by order.")
    ours, theirs = table.index or own_id(table, None), labels.index or own_id(labels, None)
    if ours and theirs and table.head(ours) != labels.head(theirs):
        order = order_like(table.text(ours), labels.text(theirs))
        if order is not None and (order != np.arange(len(order))).any():
            notes.warn(
                "row_order",
                f"Rows were matched by order, but {quoted(ours)} of {table.name} and {quoted(theirs)} of {labels.name} "
                "hold the same values in different orders. If those are ids, name both columns 'id'.",
            )
