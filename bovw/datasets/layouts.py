"""From a folder to labelled images: class folders, split folders, or a label file of its own."""

import os
import warnings
from pathlib import Path

from bovw._errors import BovwError
from bovw.datasets.columns import read_entries
from bovw.datasets.folders import images_under, list_folder
from bovw.datasets.labels import composed
from bovw.datasets.selection import PLAIN_SPLIT, SPLIT_WORD, Entry, Selection, option, split_names
from bovw.datasets.tables import ID, LABEL, PATH, Table, named, read_table

_OWN_TABLES = ("metadata.csv", "metadata.jsonl", "_classes.csv")  # Hugging Face's and Roboflow's
_ALSO_CLASSES = ("train", "training", "valid", "dev", "evaluation")  # as train is, beside bus


def read_folder(root: Path, selection: Selection) -> dict[str, Entry]:
    """Each image's path with its label and group."""
    folders, loose = _contents(root)
    table = _own_table(root, folders, selection)
    labelled = table if table and _holds_labels(table, folders, selection) else None
    if labelled and not split_names([folder.name for folder in folders]):
        entries = read_entries(labelled, selection)
        unlisted = [] if selection.split else [i for i in images_under(root) if i not in entries]
        _report_left_out(unlisted, f"that {labelled.path.name} does not list", "Add their rows")
        return entries
    if selection.split:
        return _read_splits(root, labelled, selection)
    _refuse_splits(root, folders)
    if table is None:
        _refuse_table_options(root, selection)
    if selection.label_pattern:
        entries = dict.fromkeys(images_under(root), Entry())
    else:
        entries = _read_class_folders(root, folders, loose)
    return _with_groups(entries, table, selection) if table else entries


def split_folders(root: Path, selection: Selection) -> list[Path]:
    """The folders of the chosen splits, or `root` itself if none is chosen."""
    if not selection.split:
        return [root]
    names = [folder.name for folder in _contents(root)[0]]
    return [root / name for name in sorted(selection.chosen(names, root))]


def label_file_advice(root: Path) -> str:
    """A sentence that points to a label file in or beside `root`, if there is one."""
    inside = [file for name in ("*train", "*label", "") for file in root.glob(f"{name}*.csv")]
    beside = [root.parent / f"{name}.csv" for name in (root.name, f"{root.name}_labels", "labels")]
    found = next((f for f in inside + beside if f.is_file() and f.name[0] != "."), None)
    return f" If {found} holds the labels, pass that file instead of the folder." if found else ""


def _contents(root: Path) -> tuple[list[Path], list[str]]:
    """The subfolders, apart from links that lead up, and the images beside them."""
    folders, images = list_folder(root)
    above = {root.resolve(), *root.resolve().parents}
    return [folder for folder in folders if folder.resolve() not in above], images


def _own_table(root: Path, folders: list[Path], selection: Selection) -> Table | None:
    path = next((root / name for name in _OWN_TABLES if (root / name).is_file()), None)
    try:
        return read_table(path, selection.columns) if path else None
    except BovwError as error:
        if selection.columns or len(folders) < 2:
            raise
        warnings.warn(f"The folders' names are used as labels. {error}", stacklevel=2)
        return None


def _holds_labels(table: Table, folders: list[Path], selection: Selection) -> bool:
    """Class folders may come with a table of other facts, which does not replace their names."""
    is_named = named(table.columns, LABEL) and named(table.columns, PATH + ID)
    return bool(selection.label_column or len(folders) < 2 or is_named)


def _read_splits(root: Path, table: Table | None, selection: Selection) -> dict[str, Entry]:
    """The chosen split folders, which may share the `table` that lies beside them."""
    entries: dict[str, Entry] = {}
    within = selection._replace(split=None)
    for part in split_folders(root, selection):
        if table and not any((part / name).is_file() for name in _OWN_TABLES):
            rows = read_entries(table, within._replace(min_classes=0))
            entries |= {path: entry for path, entry in rows.items() if part in Path(path).parents}
        else:
            entries |= read_folder(part, within)
    return entries


def _with_groups(entries: dict[str, Entry], table: Table, selection: Selection) -> dict[str, Entry]:
    if selection.group_by:
        rows = read_entries(table, selection._replace(min_classes=0))
        return {path: Entry(e.label, rows.get(path, e).group) for path, e in entries.items()}
    if not selection.label_pattern:
        warnings.warn(
            f"No column of {table.path} is named as labels are, so the folders' names are used. "
            f"To use a column, pass {option('label_column')}.",
            stacklevel=2,
        )
    return entries


def _read_class_folders(root: Path, folders: list[Path], loose: list[str]) -> dict[str, Entry]:
    if loose and not folders:
        raise BovwError(
            f"{root}: the images here are in no class folder. Put each class in a folder of its "
            f"own, or pass a label file, or take the labels from the file names with "
            f"{option('label_pattern')}.{label_file_advice(root)}"
        )
    real = _distinct(folders)
    images = {folder: images_under(folder, elsewhere=real) for folder in folders}
    entries: dict[str, Entry] = {}
    for folder, files in images.items():
        if not files:
            raise BovwError(f"{folder}: this class folder has no images. Add some, or remove it.")
        entries |= dict.fromkeys(files, Entry(composed(folder.name)))
    _refuse_nested_copy(root, images)
    for image in loose:
        if not Path(image).exists():
            raise BovwError(f"{image}: this link leads nowhere. Repair it, or remove it.")
    _report_left_out(loose, "in no class folder", "Move them into one")
    return entries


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


def _refuse_table_options(root: Path, selection: Selection) -> None:
    for name in ("label_column", "group_by", "images"):
        if getattr(selection, name):
            raise BovwError(
                f"{root}: {option(name)} is for a label file, and this is a folder without a "
                f"metadata.csv.{label_file_advice(root)}"
            )


def _refuse_splits(root: Path, folders: list[Path]) -> None:
    names = [folder.name for folder in folders]
    if splits := split_names(names) or _lone_split(folders):
        raise BovwError(
            f"{root}: {' and '.join(name + '/' for name in splits)} must be the splits of a data "
            f"set, not its classes. Pass one split, such as {root / splits[0]}, or name it with "
            f"{option('split')}.{label_file_advice(root)}"
        )
    plain = filter(None, map(PLAIN_SPLIT.fullmatch, names))
    tests = [found[0] for found in plain if found[1].lower() not in _ALSO_CLASSES]
    # Beside a single other folder, as in control/ and test/, it can only be a class.
    if tests and len(names) - len(tests) > 1:
        raise BovwError(
            f"{root / tests[0]}: this looks like a split of the data set, not one of its classes. "
            f"Move it out of {root} or, if it is a class, give it another name."
        )


def _lone_split(folders: list[Path]) -> list[str]:
    """As in train/cat/ and train/dog/, alone or beside one folder of unlabelled images."""
    if len(folders) > 2 or not any(SPLIT_WORD.search(folder.name) for folder in folders):
        return []
    contents = {folder.name: list_folder(folder) for folder in folders}
    deep = [name for name, (inner, images) in contents.items() if inner and not images]
    is_split = len(folders) == 1 or [name.lower() for name in deep] in (["train"], ["training"])
    return deep if is_split else []


def _refuse_nested_copy(root: Path, images: dict[Path, list[str]]) -> None:
    classes, inner = {folder.name for folder in images}, {}
    for folder, files in images.items():
        places = {file.rpartition(os.sep)[0] for file in files}
        inner[folder] = {n for place in places for n in Path(place).relative_to(folder).parts}
    if all(inner.values()):  # patients or months may be numbered as the classes are
        classes = {name for name in classes if not name.isdecimal()}
    nested = [folder for folder in inner if len(inner[folder] & classes) > 1]
    if 0 < len(nested) < len(inner):  # in every class, they are a scheme of their own
        one, other, *_ = sorted(inner[nested[0]] & classes)
        raise BovwError(
            f"{nested[0]}: this holds the class folders {one}/ and {other}/ again, so it looks "
            f"like a second copy or a split of the data set. Move those out of {root}."
        )
