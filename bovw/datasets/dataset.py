"""A listed data set."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class Dataset:
    """The images of a data set with their labels and stated groups, as `read_dataset` lists them.

    Attributes
    ----------
    paths : list of str
    labels : list of str
        One for each path. With `min_classes=0`, the list is empty if the images have no labels.
    groups : list of str, or None
        One for each path, if groups were stated. An image without one is in a group of its own.
    source : Path
        The folder or label file that was read.

    Examples
    --------
    >>> data = Dataset(["a.jpg", "b.jpg"], ["cat", "dog"], None, Path("pets"))
    >>> data.take([1]).labels
    ['dog']
    """

    paths: list[str]
    labels: list[str]
    groups: list[str] | None
    source: Path

    def __repr__(self) -> str:
        return f"<Dataset of {len(self.paths)} images in {len(set(self.labels))} classes>"

    def take(self, positions: Sequence[int]) -> "Dataset":
        """The data set of the images at these positions."""

        def taken(values: Any) -> Any:
            return values and [values[position] for position in positions]

        return replace(
            self, paths=taken(self.paths), labels=taken(self.labels), groups=taken(self.groups)
        )

    def record(self) -> dict[str, list[str]]:
        """What a saved model keeps to recognise its training images. Every file is read.

        Returns
        -------
        record : dict
            "paths", which start from the data set's folder and so reveal nothing above it, and
            the files' "hashes". Save it with `bovw.save(model, path, {"training": record})`.
        """
        from bovw._runtime.threads import map_images
        from bovw.images import content_hash

        root = self.source if self.source.is_dir() else self.source.parent
        prefix = cache(partial(_prefix, root))
        return {
            "paths": [prefix(folder) + name for folder, name in map(os.path.split, self.paths)],
            "hashes": list(map_images(content_hash, self.paths)),
        }


def _prefix(root: Path, folder: str) -> str:
    """The way from `root` to the files of `folder`, such as "cats/"."""
    try:
        way = os.path.relpath(folder or os.curdir, root)
    except ValueError:  # on another drive
        return ""
    return "" if way == os.curdir else way.replace(os.sep, "/") + "/"
