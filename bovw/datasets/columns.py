"""From a table to labelled images: picking its columns and rows, and finding its files."""

import os
import re
from collections.abc import Collection

from bovw.datasets.column_names import ID, LABEL, PATH, SPLIT, named
from bovw.datasets.labels import composed
from bovw.datasets.locating import locate
from bovw.datasets.selection import Entry, Selection, folded, option
from bovw.datasets.splits import chosen_splits, split_names
from bovw.datasets.tables import Table
from bovw.images.formats import format_by_suffix

_YES = re.compile(r"1([.,]0*)?(e\+?0+)?|true", re.I).fullmatch
_NO = re.compile(r"0([.,]0*)?(e\+?0+)?|false|", re.I).fullmatch
# VIA writes {"species":"cat"} in a cell, and makesense.ai ["cat"].
_WRAPPED = re.compile(r'\{"[^"]*":\s*"([^"]*)"\}|\["([^"]*)"\]')


def read_entries(table: Table, selection: Selection) -> dict[str, Entry]:
    """Each image's path with its label and group, in the order of the rows."""
    path, group = _path_column(table), _given_column(table, selection.group_by)
    label = _given_column(table, selection.label_column) or named(table.columns, LABEL)
    split = _split_column(table, taken=[path, *label])
    table = _chosen_rows(table, split, selection, group)
    if selection.label_pattern:
        labels = [""] * len(table.rows)
    else:
        labels = _labels(table, path, label, {path, *split, *group}, selection)
    groups = table.column(group[0]) if group else [""] * len(labels)
    entries = [Entry(*map(composed, pair)) for pair in zip(labels, groups, strict=True)]
    return _without_repeats(table, _files(table, path, selection), entries)


def read_paths(table: Table, selection: Selection) -> list[str]:
    """The images alone. Unless a split is chosen, those of every split."""
    path = _path_column(table)
    if selection.split:
        table = _chosen_rows(table, _split_column(table, taken=[path]), selection)
    return list(
        _without_repeats(table, _files(table, path, selection), [Entry()] * len(table.rows))
    )


def _given_column(table: Table, name: str | None) -> list[int]:
    """The place of the column that the user named, in a list that is empty if none was named."""
    if not name:
        return []
    for spelled in (str, folded):
        if spelled(name) in (columns := list(map(spelled, table.columns))):
            return [columns.index(spelled(name))]
    raise table.error(f"there is no column {name!r}. It has: {_listed(table.columns)}.")


def _path_column(table: Table) -> int:
    first_row = next(iter(table.rows.values()))
    with_suffix = [place for place, cell in enumerate(first_row) if format_by_suffix(cell)]
    with_name = [place for place, name in enumerate(table.columns) if name]
    by_name = sorted(named(table.columns, PATH), key=lambda place: place not in with_suffix)
    return [*by_name, *with_suffix, *named(table.columns, ID), *with_name, 0][0]


def _split_column(table: Table, taken: Collection[int]) -> list[int]:
    free = [place for place in range(len(table.columns)) if place not in taken]
    by_name = [place for place in named(table.columns, SPLIT) if place in free]
    values = {place: set(table.column(place)) for place in free}
    by_values = [
        place for place in free if 2 * len(split_names(values[place])) > len(values[place])
    ]
    return (by_values + by_name)[:1]


def _chosen_rows(
    table: Table, split: list[int], selection: Selection, group: Collection[int] = ()
) -> Table:
    if not split:
        if selection.split:
            raise table.error(f"no column holds splits. Leave out {option('split')}.")
        return table
    name, present = table.columns[split[0]], set(table.column(split[0]))
    if selection.split:
        kept = chosen_splits(selection.splits, present, table.path)
        return table._replace(
            rows={n: row for n, row in table.rows.items() if row[split[0]] in kept}
        )
    if len(present) > 1 and selection.min_classes and split[0] not in group:
        raise table.error(
            f"the column {name!r} divides the rows into {_listed(sorted(present))}. Choose one, "
            f"or several with commas between, by {option('split')}."
        )
    return table


def _labels(
    table: Table, path: int, columns: list[int], taken: set[int], selection: Selection
) -> list[str]:
    """From the named columns, or else from one-hot columns, or else from the only one left."""
    others = [place for place in _possible_label_columns(table) if place not in taken]
    flags = [place for place in others if _are_flags(table.column(place))]
    if not columns and flags[1:] and (flags == others or _are_one_hot(table, flags)):
        labels = [_flagged(table, row, flags) for row in table.rows]
    elif columns or len(others) == 1:
        labels = [_agreed(table, row, columns or others) for row in table.rows]
    elif selection.min_classes:
        raise table.error(
            f"there is no column of labels among {_listed(table.columns)}. Choose one with "
            f"{option('label_column')}, or take labels from the file names with "
            f"{option('label_pattern')}."
            + (" In a one-hot table, every cell must be 0 or 1." if flags else "")
        )
    else:
        return [""] * len(table.rows)
    for (row, cells), label in zip(table.rows.items(), labels, strict=True):
        if not label and selection.min_classes:
            raise table.error(
                f"the label of {cells[path]} is missing. Add it, or delete the row.", row
            )
    return labels


def _possible_label_columns(table: Table) -> list[int]:
    """The columns that could hold labels, which the row numbers that pandas writes cannot."""
    ids = named(table.columns, ("id|index|unnamed0",))
    places = (place for place, name in enumerate(table.columns) if name and place not in ids)
    return [place for place in places if any(table.column(place))]


def _are_flags(cells: list[str]) -> bool:
    return all(_YES(cell) or _NO(cell) for cell in set(cells))


def _are_one_hot(table: Table, flags: list[int]) -> bool:
    return all(sum(bool(_YES(row[place])) for place in flags) == 1 for row in table.rows.values())


def _flagged(table: Table, row: int, flags: list[int]) -> str:
    names = [table.columns[place] for place in flags if _YES(table.rows[row][place])]
    if names[1:]:
        raise table.error(
            f"this image is marked as {_listed(names)}, but can have only one label. Unmark the "
            f"others, or learn one of the columns with {option('label_column')}.",
            row,
        )
    return "".join(names)


def _agreed(table: Table, row: int, columns: list[int]) -> str:
    label, *others = {table.rows[row][place] for place in columns}
    if others:
        names = " and ".join(repr(table.columns[place]) for place in columns)
        raise table.error(
            f"the columns {names} disagree. Choose with {option('label_column')}.", row
        )
    if re.search(r'[\r\n\0]|\A[\[{].*",', label):
        advice = "Give each image one label, and check the quotation marks."
        raise table.error(f"{label!r:.80} is more than one label or line. {advice}", row)
    wrapped = _WRAPPED.fullmatch(label)
    return (wrapped[1] or wrapped[2] or "") if wrapped else "" if label in ("{}", "[]") else label


def _files(table: Table, path: int, selection: Selection) -> list[str]:
    for row, cells in table.rows.items():
        if not cells[path]:
            raise table.error("the path is missing. Add it, or delete the row.", row)
        if re.search(r"[\r\n\0]", cells[path]):
            raise table.error(
                "the path holds a line break or a NUL. Check its quotation marks.", row
            )
    return locate(table.column(path), table.path, selection.images)


def _without_repeats(table: Table, files: list[str], entries: list[Entry]) -> dict[str, Entry]:
    first: dict[str, tuple[int, str, Entry]] = {}
    for row, file, entry in zip(table.rows, files, entries, strict=True):
        identity = os.path.normcase(os.path.abspath(file))  # noqa: PTH100  (resolve is slow)
        earlier, _, known = first.setdefault(identity, (row, file, entry))
        if known.label != entry.label:
            raise table.error(
                f"{file} is labelled {entry.label!r} here, but {known.label!r} in row {earlier}. "
                "Keep one of the two rows.",
                row,
            )
    return {file: entry for _, file, entry in first.values()}


def _listed(names: list[str], most: int = 30) -> str:
    return ", ".join(map(repr, names[:most])) + ", …" * bool(names[most:])
