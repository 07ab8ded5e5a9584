"""From a table to labelled images: picking its columns and rows."""

import os
import re
from collections.abc import Collection

from bovw._text import listed
from bovw.datasets.labels import composed
from bovw.datasets.locating import locate
from bovw.datasets.selection import NAMES_SHOWN, Entry, Selection, folded, option, split_names
from bovw.datasets.tables import ID, LABEL, PATH, SPLIT, Table, named
from bovw.images.formats import format_by_suffix

_YES = re.compile(r"1([.,]0*)?(e\+?0+)?|true", re.I).fullmatch
_NO = re.compile(r"0([.,]0*)?(e\+?0+)?|false|", re.I).fullmatch
_SEVERAL = re.compile(r'[\r\n\0]|\A[\[{].*",').search
# Labelling tools write {"species":"cat"} or ["cat"] in a cell, and {} or [] for no label.
_WRAPPED = re.compile(r'(?:\{(?:"[^"]*":\s*)?|\[)(?:"([^"]*)")?[\]}]').fullmatch


def read_entries(table: Table, selection: Selection) -> dict[str, Entry]:
    """Each image's path with its label and group, in the order of the rows."""
    path, group = _path_column(table), _given_column(table, selection.group_by)
    label = _given_column(table, selection.label_column) or named(table.columns, LABEL)
    split = _split_column(table, taken=[path, *label])
    may_mix = not selection.min_classes or split == group
    table = _chosen_rows(table, split, selection, may_mix)
    labels = groups = [""] * len(table.rows)
    if not selection.label_pattern:
        labels = _labels(table, label, {path, *split, *group}, selection.min_classes > 0)
        if selection.min_classes and "" in labels:
            row, cells = list(table.rows.items())[labels.index("")]
            advice = "Add it, or delete the row."
            raise table.error(f"the label of {cells[path]} is missing. {advice}", row)
    if group:
        groups = list(map(composed, table.column(group[0])))
    return _by_file(table, path, list(map(Entry, labels, groups)), selection)


def read_paths(table: Table, selection: Selection) -> list[str]:
    """The images alone. Unless a split is chosen, those of every split."""
    path = _path_column(table)
    table = _chosen_rows(table, _split_column(table, taken=[path]), selection, may_mix=True)
    return list(_by_file(table, path, [Entry()] * len(table.rows), selection))


def _given_column(table: Table, name: str | None) -> list[int]:
    """The place of the column that the user named, in a list that is empty if none was named."""
    if not name:
        return []
    for spelled in (str, folded):
        if spelled(name) in (columns := list(map(spelled, table.columns))):
            return [columns.index(spelled(name))]
    raise table.error(f"there is no column {name!r}. It has: {table.listed_columns()}.")


def _path_column(table: Table) -> int:
    first_row = next(iter(table.rows.values()))
    with_suffix = [place for place, cell in enumerate(first_row) if format_by_suffix(cell)]
    with_name = [place for place, name in enumerate(table.columns) if name]
    by_name = sorted(named(table.columns, PATH), key=lambda place: place not in with_suffix)
    return [*by_name, *with_suffix, *named(table.columns, ID), *with_name, 0][0]


def _split_column(table: Table, taken: Collection[int]) -> list[int]:
    """The column whose values are mostly names of splits, or else one that is named so."""
    values = {n: set(table.column(n)) for n in range(len(table.columns)) if n not in taken}
    by_values = [n for n in values if 2 * len(split_names(values[n])) > len(values[n] - {""})]
    by_name = [n for n in named(table.columns, SPLIT) if n in values]
    return ([n for n in by_name if n in by_values] or by_values or by_name)[:1]


def _chosen_rows(table: Table, split: list[int], selection: Selection, may_mix: bool) -> Table:
    present = set(table.column(split[0])) if split else set()
    if selection.split:
        if not split:
            raise table.error(f"no column holds splits. Leave out {option('split')}.")
        kept = selection.chosen(present, table.path)
        rows = {n: cells for n, cells in table.rows.items() if cells[split[0]] in kept}
        return table._replace(rows=rows)
    if len(present) > 1 and not may_mix:
        raise table.error(
            f"the column {table.columns[split[0]]!r} divides the rows into "
            f"{listed(sorted(present), NAMES_SHOWN)}. Choose one, or several with commas between, "
            f"by {option('split')}."
        )
    return table


def _labels(table: Table, columns: list[int], taken: set[int], needed: bool) -> list[str]:
    """From the named `columns`, or else from one-hot columns, or else from the only one left."""
    if columns:
        return _written_labels(table, columns)
    taken = taken | set(named(table.columns, ["id|index|unnamed0"]))  # row numbers
    free = [n for n, name in enumerate(table.columns) if name and n not in taken]
    others = [n for n in free if any(table.column(n))]
    flags = [n for n in others if all(_YES(cell) or _NO(cell) for cell in set(table.column(n)))]
    marks = [[table.columns[n] for n in flags if _YES(row[n])] for row in table.rows.values()]
    if flags[1:] and (flags == others or all(len(names) == 1 for names in marks)):
        return [_only_mark(table, row, names) for row, names in zip(table.rows, marks, strict=True)]
    if len(others) == 1:
        return _written_labels(table, others)
    if not needed:
        return [""] * len(table.rows)
    raise table.error(
        f"there is no column of labels among {table.listed_columns()}. Choose one with "
        f"{option('label_column')}, or take labels from the file names with "
        f"{option('label_pattern')}."
        + (" In a one-hot table, every cell must be 0 or 1." if flags else "")
    )


def _only_mark(table: Table, row: int, names: list[str]) -> str:
    if names[1:]:
        raise table.error(
            f"this image is marked as {listed(names)}, but can have only one label. Unmark the "
            f"others, or learn one of the columns with {option('label_column')}.",
            row,
        )
    return composed("".join(names))


def _written_labels(table: Table, columns: list[int]) -> list[str]:
    cells, *rivals = map(table.column, columns)
    if any(rival != cells for rival in rivals):
        row = next(n for n, row in table.rows.items() if len({row[c] for c in columns}) > 1)
        names = " and ".join(repr(table.columns[place]) for place in columns)
        advice = f"Choose with {option('label_column')}."
        raise table.error(f"the columns {names} disagree. {advice}", row)
    labels = dict.fromkeys(cells, "")
    for cell in labels:
        if _SEVERAL(cell):
            advice = "Give each image one label, and check the quotation marks."
            row = list(table.rows)[cells.index(cell)]
            raise table.error(f"{cell!r:.80} is more than one label or line. {advice}", row)
        labels[cell] = composed((wrapped[1] or "") if (wrapped := _WRAPPED(cell)) else cell)
    return [labels[cell] for cell in cells]


def _by_file(
    table: Table, path: int, entries: list[Entry], selection: Selection
) -> dict[str, Entry]:
    """The `entries` under their files. A repeated row counts once."""
    names = table.column(path)
    for row, name in zip(table.rows, names, strict=True):
        if not name:
            raise table.error("the path is missing. Add it, or delete the row.", row)
        if "\n" in name or "\r" in name or "\0" in name:
            advice = "Check its quotation marks."
            raise table.error(f"the path holds a line break or a NUL. {advice}", row)
    files, here = locate(names, table.path, selection.images), os.getcwd()  # noqa: PTH109
    first: dict[str, tuple[int, str, Entry]] = {}
    for row, file, entry in zip(table.rows, files, entries, strict=True):
        identity = os.path.normcase(os.path.normpath(os.path.join(here, file)))  # noqa: PTH118
        earlier, _, known = first.setdefault(identity, (row, file, entry))
        if known.label != entry.label:
            raise table.error(
                f"{file} is labelled {entry.label!r} here, but {known.label!r} in row {earlier}. "
                "Keep one of the two rows.",
                row,
            )
    return {file: entry for _, file, entry in first.values()}
