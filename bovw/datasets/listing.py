"""Listing the images of a data set, with or without their labels."""

import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

from bovw._errors import BovwError
from bovw._text import listed
from bovw.datasets.columns import read_entries, read_paths
from bovw.datasets.dataset import Dataset
from bovw.datasets.folders import images_under, list_folder
from bovw.datasets.labels import are_measurements, check_labels, composed
from bovw.datasets.layouts import label_file_advice, read_folder, split_folders
from bovw.datasets.selection import Entry, Selection, option
from bovw.datasets.tables import SUFFIXES, read_table
from bovw.images.formats import FilePath, format_by_suffix, is_image_file


def load_dataset(
    path: FilePath,
    *,
    label_column: str | None = None,
    label_pattern: str | None = None,
    split: str | None = None,
    images: FilePath | None = None,
    min_classes: int = 2,
) -> tuple[list[str], list[str]]:
    r"""List the images of a data set and their labels, sorted by path. No image is decoded.

    Parameters
    ----------
    path : str or Path
        A folder with one subfolder for each class, a folder with its own `metadata.csv`, or a
        label file: CSV, a space-separated list, JSON Lines or the export of a labelling tool.
    label_column : str, optional
        The column that holds the labels. Without a header, the columns are "1", "2" and so on.
    label_pattern : str, optional
        A regular expression that is searched in each file's name. Its first group is the label.
    split : str, optional
        The part to read, such as "train" or "train,val": a value of the label file's column of
        splits, or the name of a subfolder.
    images : str or Path, optional
        The folder of the images that a label file names. By default they are sought beside it.
    min_classes : int, default=2
        Fewer classes are an error. Pass 1 for a test set, which may hold a single class.

    Returns
    -------
    paths, labels : lists of str

    See Also
    --------
    read_dataset : The same, with the groups that the data set states.

    Notes
    -----
    Columns are matched in any letter case, and in forms such as "File Name" and "image_path". The
    first of these that exists is taken:

    - images: `path`; `file`; `image`; names with an image's suffix; `image_id` or `id`; the first.
    - labels: `label`; `class` or `category`; `target` or `choice`; one-hot columns; the only other.
    - splits: words such as "train" and "test"; `split`, `subset`, `partition` or `is_valid`.

    Blank rows and a title above the header are accepted, and a repeated row counts once. A path may
    use either slash. If no image is found beside the label file, its subfolders are searched, three
    levels deep, and a name that fits two files is an error. An accent matches whether it is stored
    with its letter or after it, as macOS does.

    Images that a folder's own `metadata.csv` does not list are left out with a warning. If that
    file has no column that is named as labels are, class folders give the labels. A link is not
    followed back up, or into another class.

    Examples
    --------
    >>> from bovw import make_demo_dataset
    >>> folder = make_demo_dataset(n_train=1, n_test=1, size=16)
    >>> paths, labels = load_dataset(folder, split="train")
    >>> labels
    ['beetle', 'fish', 'flower', 'kite', 'leaf', 'snail']
    >>> load_dataset(folder / "test", label_pattern=r"^(.)")[1]
    ['b', 'f', 'f', 'k', 'l', 's']
    """
    data = read_dataset(
        path,
        label_column=label_column,
        label_pattern=label_pattern,
        split=split,
        images=images,
        min_classes=min_classes,
    )
    return data.paths, data.labels


def read_dataset(
    path: FilePath,
    *,
    label_column: str | None = None,
    label_pattern: str | None = None,
    split: str | None = None,
    images: FilePath | None = None,
    group_by: str | None = None,
    group_pattern: str | None = None,
    min_classes: int = 2,
) -> Dataset:
    r"""List the images of a data set with their labels and groups, sorted by path.

    A group holds the pictures of one object, patient or place, which must be held out together.

    Parameters
    ----------
    path, label_column, label_pattern, split, images
        The folder or label file, and how to read it, as in `load_dataset`.
    group_by : str, optional
        The column of the label file that names each image's group.
    group_pattern : str, optional
        A regular expression that is searched in each file's name. Its first group names the group.
    min_classes : int, default=2
        Fewer classes are an error. With 0, images without labels are accepted too.

    Returns
    -------
    dataset : Dataset
        It has `paths`, `labels` and `groups`.

    Examples
    --------
    >>> from bovw import make_demo_dataset
    >>> folder = make_demo_dataset(n_train=2, n_test=0, size=16)
    >>> data = read_dataset(folder / "train", group_pattern=r"_(\d+)")
    >>> data.labels[:3], data.groups[:3]
    (['beetle', 'beetle', 'fish'], ['000', '001', '000'])
    """
    selection = Selection(
        label_column, label_pattern, split, _folder(images), group_by, group_pattern, min_classes
    )
    for one, other in ("label_column", "label_pattern"), ("group_by", "group_pattern"):
        if getattr(selection, one) and getattr(selection, other):
            raise BovwError(f"Give either {option(one)} or {option(other)}, not both.")
    source = _existing(path)
    entries = _entries(source, selection)
    if not (paths := sorted(entries)):
        raise BovwError(f"{source}: there are no images here. Check the path.")
    labels = _captured(label_pattern, paths) or [entries[path].label for path in paths]
    groups = None
    if group_by or group_pattern:
        stated = _captured(group_pattern, paths) or [entries[path].group for path in paths]
        groups = _completed_groups(source, paths, stated, selection)
    if not (min_classes or label_pattern or any(labels)):
        return Dataset(paths, [], groups, source)
    _check_classes(source, paths, labels, selection)
    return Dataset(paths, labels, groups, source)


def find_images(
    sources: FilePath | Iterable[FilePath],
    *,
    split: str | None = None,
    images: FilePath | None = None,
) -> list[str]:
    """List the images in any mix of files, folders and label files, each once, in the order given.

    Parameters
    ----------
    sources : path, or iterable of paths
    split : str, optional
        Take only this part of each folder and label file, such as "test".
    images : str or Path, optional
        The folder of the images that a label file names. By default they are sought beside it.

    Returns
    -------
    paths : list of str
        A missing image file is listed all the same, for the caller to report or skip.

    Examples
    --------
    >>> find_images(["b.jpg", "a.png", "b.jpg"])
    ['b.jpg', 'a.png']
    """
    selection = Selection(split=split, images=_folder(images))
    sources = [sources] if isinstance(sources, FilePath) else sources
    found = [image for source in sources for image in _images_in(os.fsdecode(source), selection)]
    if not found:
        raise BovwError("No images were given. Pass image files, folders or label files.")
    return list(dict.fromkeys(found))


def _images_in(name: str, selection: Selection) -> list[str]:
    if format_by_suffix(name) and not Path(name).is_dir():
        return [name]
    source = _existing(name)
    if source.is_dir():
        parts = split_folders(source, selection)
        if images := [image for part in parts for image in images_under(part)]:
            return images
        raise BovwError(f"{source}: there are no images in this folder. Check the path.")
    if source.suffix.lower() in SUFFIXES and not is_image_file(name):
        return read_paths(read_table(source), selection)
    return [name]


def _entries(source: Path, selection: Selection) -> dict[str, Entry]:
    if not source.is_dir():
        return read_entries(read_table(source, selection.columns), selection)
    try:
        return read_folder(source, selection)
    except BovwError as error:
        if selection.min_classes or selection.columns or selection.images:
            raise
        images = _images_in(str(source), selection)
        if list_folder(source)[0] and not selection.label_pattern:
            warnings.warn(f"The images are taken without labels. {error}", stacklevel=2)
        return dict.fromkeys(images, Entry())


def _captured(pattern: str | None, paths: list[str]) -> list[str] | None:
    """The first group that `pattern` finds in each file's name, or "" where it finds nothing."""
    if not pattern:
        return None
    try:
        compiled = re.compile(composed(pattern))
    except re.error as error:
        raise BovwError(f"{pattern} is not a regular expression ({error}). Correct it.") from None
    matches = (compiled.search(composed(Path(path).name)) for path in paths)
    return [(found and found[min(1, compiled.groups)]) or "" for found in matches]


def _check_classes(source: Path, paths: list[str], labels: list[str], selection: Selection) -> None:
    if "" in labels:
        unlabelled = paths[labels.index("")]
        if selection.label_pattern:
            raise BovwError(
                f"{unlabelled}: the pattern {selection.label_pattern} finds no label in this name. "
                f"Change {option('label_pattern')}, or move the file away."
            )
        raise BovwError(f"{source}: the label of {unlabelled} is missing. Add it.")
    classes = sorted(set(labels))
    from_folders = source.is_dir() and all((source / label).is_dir() for label in classes)
    if selection.min_classes > 1 and not from_folders and are_measurements(labels):
        raise BovwError(
            f"{source}: its {len(labels)} images have {len(classes)} different numbers as labels, "
            f"such as {labels[0]}, so these look like measurements or ids, not classes. Choose "
            f"other labels with {option('label_column')} or {option('label_pattern')}, or write "
            "each class as a name, such as 'small' or 'class 7'."
        )
    try:
        check_labels(classes)
    except BovwError as error:
        raise BovwError(f"{source}: {error}") from None
    if len(classes) < selection.min_classes:
        count = "one class" if len(classes) == 1 else f"{len(classes)} classes"
        advice = "pass the folder that holds the class folders" if from_folders else "fix labels"
        raise BovwError(
            f"{source}: there is only {count} ({listed(classes)}), and at least "
            f"{selection.min_classes} are needed. Add images of another class, or {advice}."
            + (label_file_advice(source) if from_folders else "")
        )


def _completed_groups(
    source: Path, paths: list[str], groups: list[str], selection: Selection
) -> list[str]:
    alone = [path for path, group in zip(paths, groups, strict=True) if not group]
    if len(alone) == len(groups):
        change = option("group_by" if selection.group_by else "group_pattern")
        raise BovwError(f"{source}: no image has a group, not even {alone[0]}. Change {change}.")
    if alone:
        warnings.warn(
            f"No group is stated for {len(alone)} image(s), such as {alone[0]}. Each is put in a "
            "group of its own.",
            stacklevel=2,
        )
    return [group or path for path, group in zip(paths, groups, strict=True)]


def _folder(path: FilePath | None) -> Path | None:
    if path is not None and not _existing(path).is_dir():
        raise BovwError(f"{os.fsdecode(path)}: {option('images')} takes a folder, not a file.")
    return None if path is None else _existing(path)


def _existing(path: FilePath) -> Path:
    if not isinstance(path, FilePath):
        raise BovwError(f"Expected the path of a folder or a label file, not {path!r:.60}.")
    name = os.path.expanduser(os.fsdecode(path))  # noqa: PTH111
    if not os.path.exists(name):  # noqa: PTH110  (Path would take "" for the current folder)
        raise BovwError(f"{name or repr(name)}: there is no such file or folder. Check the path.")
    return Path(name)
