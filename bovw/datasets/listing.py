"""Listing a data set."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from bovw._errors import BovwError
from bovw.datasets.folders import images_under, list_folder
from bovw.datasets.manifest import read_manifest
from bovw.images.formats import FilePath, format_by_suffix, is_image_file

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
_SPLIT_WORD = re.compile(r"train(ing)?|test(ing)?|(e?val)(id)?(u?ation)?|dev|holdout", re.I)
_LAYOUT = "Put the images of each class in a folder of its own, or pass a CSV manifest."


def load_dataset(path: FilePath, *, min_classes: int = 2) -> tuple[list[str], list[str]]:
    """List the images of a data set and their labels, sorted by path. No image is decoded.

    Parameters
    ----------
    path : str or Path
        A folder with one subfolder a class, or a CSV or TSV manifest of paths and labels.
    min_classes : int, default=2
        Fewer classes are an error. Pass 1 for a test set, which may hold a single class.

    Returns
    -------
    paths, labels : lists of str
    """
    source = _existing(path)
    labelled = _read_class_folders(source) if source.is_dir() else read_manifest(source)
    classes = sorted(set(labelled.values()))
    if len(classes) < min_classes:
        count = "one class" if len(classes) == 1 else f"{len(classes)} classes"
        advice = "pass the folder that holds the class folders" if source.is_dir() else "fix labels"
        raise BovwError(
            f"{source}: there is only {count} ({', '.join(map(repr, classes))}), and at least "
            f"{min_classes} are needed. Add images of another class, or {advice}."
        )
    paths = sorted(labelled)
    return paths, [labelled[image] for image in paths]


def find_images(sources: FilePath | Iterable[FilePath]) -> list[str]:
    """The images in any mix of files, folders and manifests, each once, in the order given.

    A missing image file is listed all the same, for the caller to report or skip.
    """
    sources = [sources] if isinstance(sources, FilePath) else sources
    found = [image for source in sources for image in _images_in(os.fsdecode(source))]
    if not found:
        raise BovwError("No images were given. Pass image files, folders or manifests.")
    return list(dict.fromkeys(found))


def _images_in(name: str) -> list[str]:
    if format_by_suffix(name) and not Path(name).is_dir():
        return [name]
    source = _existing(name)
    if source.is_dir():
        if images := images_under(source):
            return images
        raise BovwError(f"{source}: there are no images in this folder. Check the path.")
    if source.suffix.lower() in _MANIFEST_SUFFIXES and not is_image_file(name):
        return list(read_manifest(source, labelled=False))
    return [name]


def _existing(path: FilePath) -> Path:
    if not isinstance(path, FilePath):
        raise BovwError(f"Expected the path of a folder or a manifest, not {path!r:.60}.")
    name = os.path.expanduser(os.fsdecode(path))  # noqa: PTH111
    if not os.path.exists(name):  # noqa: PTH110  (Path would take "" for the current folder)
        raise BovwError(f"{name or repr(name)}: there is no such file or folder. Check the path.")
    return Path(name)


def _read_class_folders(root: Path) -> dict[str, str]:
    folders, loose = list_folder(root)
    above = {root.resolve(), *root.resolve().parents}
    folders = [folder for folder in folders if folder.resolve() not in above]
    if not folders:
        found = "the images here are in no class folder" if loose else "there are no images here"
        raise BovwError(f"{root}: {found}. {_LAYOUT}")
    _refuse_splits(root, folders)
    real = _distinct(folders)
    labelled = {}
    for folder in folders:
        if not (images := images_under(folder, elsewhere=real)):
            raise BovwError(f"{folder}: this class folder has no images. Add some, or remove it.")
        labelled.update(dict.fromkeys(images, folder.name))
    _report_loose(loose)
    return labelled


def _distinct(folders: list[Path]) -> set[Path]:
    first: dict[Path, Path] = {}
    for folder in folders:
        if (other := first.setdefault(folder.resolve(), folder)) is not folder:
            raise BovwError(f"{other} and {folder} are one folder under two labels. Remove a link.")
    return set(first)


def _report_loose(images: list[str]) -> None:
    for image in images:
        if not Path(image).exists():
            raise BovwError(f"{image}: this link leads nowhere. Repair it, or remove it.")
    if images:
        warnings.warn(
            f"Left out {len(images)} image(s) in no class folder, such as {images[0]}. "
            "Move them into one to use them.",
            stacklevel=4,
        )


def _refuse_splits(root: Path, folders: list[Path]) -> None:
    """Splits differ only in that word, as seg_train and seg_test; `train` alone may be a class."""
    alike = defaultdict(list)
    for folder in folders:
        if word := _SPLIT_WORD.search(folder.name):
            alike[folder.name[: word.start()], folder.name[word.end() :]].append(folder)
    for splits in alike.values():
        if len(splits) > 1 or (len(folders) == 1 and _holds_only_folders(splits[0])):
            best = next((split for split in splits if "train" in split.name.lower()), splits[0])
            raise BovwError(
                f"{root}: {' and '.join(split.name + '/' for split in splits)} must be the "
                f"splits of a data set, not its classes. Pass one split, such as {best}."
            )


def _holds_only_folders(folder: Path) -> bool:
    folders, images = list_folder(folder)
    return bool(folders) and not images
