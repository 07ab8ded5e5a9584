"""From a folder to labelled images: class folders, split folders, or a label file of its own."""

import os
import re
import warnings
from dataclasses import replace
from pathlib import Path

from bovw._errors import BovwError
from bovw.datasets.column_names import ID, LABEL, PATH, named
from bovw.datasets.columns import read_entries
from bovw.datasets.folders import images_under, list_folder
from bovw.datasets.labels import composed
from bovw.datasets.selection import Entry, Selection, option
from bovw.datasets.splits import chosen_splits, has_split_word, is_test_name, split_names
from bovw.datasets.tables import Table, read_table

# The names that Hugging Face and Roboflow give to the label file inside a folder.
_OWN_TABLES = (
    "metadata.csv",
    "metadata.jsonl",
    "_classes.csv",
    "_annotations.csv",
    "_annotations.coco.json",
)


def read_folder(root: Path, selection: Selection) -> dict[str, Entry]:
    """Each image's path with its label and group."""
    folders, table = _subfolders(root), _own_table(root, selection)
    has_splits = bool(split_names([folder.name for folder in folders]))
    if table and not has_splits and _holds_labels(table, selection):
        return _read_own_table(root, table, selection)
    if not selection.split:
        _refuse_splits(root, folders)
        return _read_by_names(root, table, selection)
    entries: dict[str, Entry] = {}
    within = replace(selection, split=None)
    for part in split_folders(root, selection):
        if table and _holds_labels(table, selection) and not _own_table(part, within):
            listed = read_entries(table, replace(within, min_classes=0)).items()
            entries |= {path: entry for path, entry in listed if part in Path(path).parents}
        else:
            entries |= read_folder(part, within)
    return entries


def split_folders(root: Path, selection: Selection) -> list[Path]:
    """The folders of the chosen splits, or `root` itself if none is chosen."""
    if not selection.split:
        return [root]
    names = [folder.name for folder in _subfolders(root)]
    return [root / name for name in sorted(chosen_splits(selection.splits, names, root))]


def label_file_advice(root: Path) -> str:
    """A sentence that points to a label file in or beside `root`, if there is one."""
    inside = sorted(
        root.glob("[!.]*.csv"), key=lambda f: not re.search("train|label", f.name, re.I)
    )
    beside = [root.parent / f"{name}.csv" for name in (root.name, f"{root.name}_labels", "labels")]
    found = next(filter(Path.is_file, inside + beside), None)
    return f" If {found} holds the labels, pass that file instead of the folder." if found else ""


def _read_own_table(root: Path, table: Table, selection: Selection) -> dict[str, Entry]:
    entries = read_entries(table, selection)
    unlisted = [] if selection.split else [i for i in images_under(root) if i not in entries]
    _report_left_out(unlisted, f"that {table.path.name} does not list", "Add their rows")
    return entries


def _read_by_names(root: Path, table: Table | None, selection: Selection) -> dict[str, Entry]:
    """The labels are in the names of the folders or files. A `table` can only add groups."""
    if table is None:
        _refuse_table_options(root, selection)
    if selection.label_pattern:
        entries = dict.fromkeys(images_under(root), Entry())
    else:
        entries = _read_class_folders(root)
    if table and selection.group_by:
        rows = read_entries(table, replace(selection, min_classes=0))
        return {path: Entry(e.label, rows.get(path, e).group) for path, e in entries.items()}
    if table and not selection.label_pattern:
        warnings.warn(
            f"No column of {table.path} is named as labels are, so the folders' names are used. "
            f"To use a column, pass {option('label_column')}.",
            stacklevel=2,
        )
    return entries


def _own_table(root: Path, selection: Selection) -> Table | None:
    path = next((root / name for name in _OWN_TABLES if (root / name).is_file()), None)
    try:
        return read_table(path, selection.columns) if path else None
    except BovwError as error:
        if selection.columns or len(_subfolders(root)) < 2:
            raise
        warnings.warn(f"The folders' names are used as labels. {error}", stacklevel=2)
        return None


def _holds_labels(table: Table, selection: Selection) -> bool:
    """Class folders may come with a table of other facts, which does not replace their names."""
    if selection.label_column or len(_subfolders(table.path.parent)) < 2:
        return True
    return bool(named(table.columns, LABEL) and named(table.columns, PATH + ID))


def _refuse_table_options(root: Path, selection: Selection) -> None:
    for name in ("label_column", "group_by", "images"):
        if getattr(selection, name):
            raise BovwError(
                f"{root}: {option(name)} is for a label file, and this is a folder without a "
                f"metadata.csv.{label_file_advice(root)}"
            )


def _subfolders(root: Path) -> list[Path]:
    above = {root.resolve(), *root.resolve().parents}
    return [folder for folder in list_folder(root)[0] if folder.resolve() not in above]


def _read_class_folders(root: Path) -> dict[str, Entry]:
    folders, loose = _subfolders(root), list_folder(root)[1]
    if not folders and not loose:
        raise BovwError(f"{root}: there are no images here. Check the path.")
    if not folders:
        raise BovwError(
            f"{root}: the images here are in no class folder. Put each class in a folder of its "
            f"own, or pass a label file, or take the labels from the file names with "
            f"{option('label_pattern')}.{label_file_advice(root)}"
        )
    real = _distinct(folders)
    images = {folder: images_under(folder, elsewhere=real) for folder in folders}
    for folder in folders:
        if not images[folder]:
            raise BovwError(f"{folder}: this class folder has no images. Add some, or remove it.")
    _refuse_nested_copy(root, images)
    for image in loose:
        if not Path(image).exists():
            raise BovwError(f"{image}: this link leads nowhere. Repair it, or remove it.")
    _report_left_out(loose, "in no class folder", "Move them into one")
    return {image: Entry(composed(folder.name)) for folder in folders for image in images[folder]}


def _distinct(folders: list[Path]) -> set[Path]:
    first: dict[Path, Path] = {}
    for folder in folders:
        if (other := first.setdefault(folder.resolve(), folder)) is not folder:
            raise BovwError(f"{other} and {folder} are one folder under two labels. Remove a link.")
    return set(first)


def _report_left_out(images: list[str], where: str, advice: str) -> None:
    if images:
        warnings.warn(
            f"Left out {len(images)} image(s) {where}, such as {images[0]}. {advice} to use them.",
            stacklevel=2,
        )


def _refuse_splits(root: Path, folders: list[Path]) -> None:
    names = [folder.name for folder in folders]
    if splits := split_names(names) or _lone_split(folders):
        raise BovwError(
            f"{root}: {' and '.join(name + '/' for name in splits)} must be the splits of a data "
            f"set, not its classes. Pass one split, such as {root / splits[0]}, or name it with "
            f"{option('split')}.{label_file_advice(root)}"
        )
    # Beside a single other folder, as in control/ and test/, it can only be the second class.
    if len(folders) > 2 and (test := next(filter(is_test_name, names), None)):
        raise BovwError(
            f"{root / test}: this looks like a split of the data set, not one of its classes. "
            f"Move it out of {root} or, if it is a class, give it another name."
        )


def _lone_split(folders: list[Path]) -> list[str]:
    """As in train/cat/ and train/dog/, alone or beside one folder of unlabelled images."""
    deep = list(filter(_holds_only_folders, folders)) if len(folders) < 3 else []
    if len(deep) == 1 and (len(folders) == 1 or deep[0].name.lower() in ("train", "training")):
        return list(filter(has_split_word, [deep[0].name]))
    return []


def _holds_only_folders(folder: Path) -> bool:
    folders, images = list_folder(folder)
    return bool(folders) and not images


def _refuse_nested_copy(root: Path, images: dict[Path, list[str]]) -> None:
    """If every class has such subfolders, they are a scheme of their own, such as months."""
    classes, nested = {folder.name for folder in images}, []
    for folder, files in images.items():
        places = {file.rpartition(os.sep)[0] for file in files}
        inner = {name for place in places for name in Path(place).relative_to(folder).parts}
        if len(again := sorted(inner & classes)) > 1:
            nested.append((folder, again))
    if 0 < len(nested) < len(classes):
        folder, again = nested[0]
        raise BovwError(
            f"{folder}: this holds the class folders {again[0]}/ and {again[1]}/ again, so it "
            f"looks like a second copy or a split of the data set. Move those out of {root}."
        )
