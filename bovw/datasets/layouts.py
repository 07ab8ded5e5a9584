"""From a folder to labelled images: class folders, split folders, or a label file of its own."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bovw._errors import BovwError
from bovw.datasets.column_names import LABEL, named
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
    folders = {folder.name: folder for folder in _subfolders(root)}
    table = _own_table(root, selection)
    if not selection.split:
        if not table or split_names(folders):
            _refuse_splits(root, list(folders.values()))
        return _read_part(root, table, selection)
    if table and not split_names(folders):
        return read_entries(table, selection)
    entries, within = {}, replace(selection, split=None)
    for part in split_folders(root, selection):
        if table and not _own_table(part, within):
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
    places = [root, root.parent] if root.name not in ("", "..") else [root]
    tables = [file for place in places for file in sorted(place.glob("[!.]*.csv"))]
    likely = [file for file in tables if "label" in file.name.lower() or root.name in file.name]
    inside = [file for file in tables if file.parent == root and "train" in file.name.lower()]
    found = next(iter(likely + inside + [file for file in tables if file.parent == root]), None)
    return f" If {found} holds the labels, pass that file instead of the folder." if found else ""


def _read_part(root: Path, table: Table | None, selection: Selection) -> dict[str, Entry]:
    if table:
        entries = read_entries(table, selection)
        unlisted = [image for image in images_under(root) if image not in entries]
        _report_left_out(unlisted, f"that {table.path.name} does not list", "Add their rows")
        return entries
    for name in ("label_column", "group_by", "images"):
        if getattr(selection, name):
            raise BovwError(
                f"{root}: {option(name)} is for a label file, and this is a folder without a "
                f"metadata.csv.{label_file_advice(root)}"
            )
    if selection.label_pattern:
        return dict.fromkeys(images_under(root), Entry())
    return _read_class_folders(root)


def _own_table(root: Path, selection: Selection) -> Table | None:
    """Class folders may come with a table of other facts, which does not replace their names."""
    path = next((root / name for name in _OWN_TABLES if (root / name).is_file()), None)
    if path is None:
        return None
    if selection.columns or len(_subfolders(root)) < 2:
        return read_table(path, selection.columns)
    with suppress(BovwError):
        table = read_table(path)
        if named(table.columns, LABEL):
            return table
    warnings.warn(
        f"{path} has no column that is known to hold labels, so the folders' names are used. To "
        f"use one of its columns, pass {option('label_column')}.",
        stacklevel=2,
    )
    return None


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
    splits = split_names(names)
    if len(folders) == 1 and has_split_word(names[0]) and _holds_only_folders(folders[0]):
        splits = names
    if splits:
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
