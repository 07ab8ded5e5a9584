"""What is wrong with a data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bovw._checks import one_each
from bovw._errors import BovwError, UnreadableImageError
from bovw._runtime.threads import map_images
from bovw.datasets.labels import check_labels
from bovw.evaluation.outliers import outlier_scores
from bovw.evaluation.repeats.confirming import Confirmed, confirm
from bovw.evaluation.repeats.conflicts import name_of
from bovw.evaluation.repeats.frames import read_frame
from bovw.evaluation.repeats.likeness import Likeness
from bovw.evaluation.suspects import find_wrong_labels
from bovw.images import as_images, learn_intensity
from bovw.images.picture import Mapped

Name = str | int


class Conflict(NamedTuple):
    """The copies of one picture, with their labels, which differ."""

    paths: list[Name]
    labels: list[Any]


class Suspect(NamedTuple):
    """An image whose `label` is probably wrong, and the `probability` of the `suggested` one."""

    path: Name
    label: Any
    suggested: Any
    probability: float


class Outlier(NamedTuple):
    """An image that is unlike the others. A `novelty` of 1 is the edge of what is usual."""

    path: Name
    novelty: float


class Unreadable(NamedTuple):
    """A file that cannot be read, or that is `blank`: all of one shade."""

    path: Name
    reason: str
    blank: bool


@dataclass(frozen=True, repr=False)
class Audit:
    """The findings of `audit`. An image is named by its path, or by its position if it has none.

    Attributes
    ----------
    images : sequence
    labels : list, or None
    copies : list of lists of paths
        The groups of copies and repeat shots, the largest first.
    conflicts : list of Conflict
        Each has the `paths` of one picture and their `labels`.
    suspect_labels : list of Suspect
        The likeliest first. Each has a `path`, a `label`, a `suggested` one and its `probability`.
    outliers : list of Outlier
        The strangest first. Each has a `path` and a `novelty`.
    unreadable : list of Unreadable
        Each has a `path`, a `reason`, and whether it is merely `blank`.

    Examples
    --------
    >>> noise = np.random.default_rng(0).integers(0, 256, (3, 40, 40), dtype=np.uint8)
    >>> audit([*noise, noise[0]]).copies
    [[0, 3]]
    """

    images: Sequence[Any]
    labels: list[Any] | None
    unreadable: list[Unreadable]
    copies: list[list[Name]] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    suspect_labels: list[Suspect] = field(default_factory=list)
    outliers: list[Outlier] = field(default_factory=list)

    def __repr__(self) -> str:
        found = {key: value for key, value in self.to_dict().items() if key != "images"}
        counts = ", ".join(f"{key} {len(value)}" for key, value in found.items())
        return f"<Audit of {len(self.images)} images: {counts}>"

    def to_dict(self) -> dict[str, Any]:
        """The findings, in types that JSON holds."""
        kinds = "conflicts", "suspect_labels", "outliers", "unreadable"
        findings = {kind: [one._asdict() for one in getattr(self, kind)] for kind in kinds}
        return {"images": len(self.images), "copies": self.copies} | findings


def audit(
    images: Any,
    labels: Any = None,
    *,
    groups: ArrayLike | None = None,
    channels: Any = None,
    verbose: bool = False,
) -> Audit:
    """Find copies, doubtful labels, strange images and bad files. No file is changed.

    Parameters
    ----------
    images : sequence of images
    labels : sequence, or None
        Without them, there are no conflicts and no suspect labels.
    groups : array of shape (n_images,), or None
        Which images show one object or patient. Such images do not vouch for each other's labels.
    channels : sequence of int, or None
        The channels of each image to use, counted from 0. None means all.
    verbose : bool
        Show progress bars.

    Returns
    -------
    Audit

    Examples
    --------
    >>> noise = np.random.default_rng(0).integers(0, 256, (4, 40, 40), dtype=np.uint8)
    >>> result = audit([*noise, np.rot90(noise[1]), "missing.png"])
    >>> result.copies, result.unreadable[0].path
    ([[1, 4]], 'missing.png')
    """
    images = as_images(images)
    labels = None if labels is None else _checked_labels(labels, len(images))
    stated = None if groups is None else one_each("groups", groups, len(images))
    names = [name_of(image, position) for position, image in enumerate(images)]
    read = list(map_images(_frame_or_fault, images, caption="Reading images" if verbose else None))
    faults = [_fault(name, one) for name, one in zip(names, read, strict=True)]
    result = Audit(images, labels, [fault for fault in faults if fault])
    if len(good := [n for n, fault in enumerate(faults) if not fault]) < 2:
        return result
    names, frames = [names[n] for n in good], np.array([read[n] for n in good])
    sound = [images[n] for n in good]
    if channels is not None:
        intensity = learn_intensity(sound, channels)
        sound = [Mapped(image, intensity) for image in sound]
        frames = np.array(list(map_images(read_frame, sound)))
    likeness = Likeness(sound, frames, "Describing images" if verbose else None)
    confirmed = confirm(likeness, "Comparing images" if verbose else None)
    result.copies.extend([names[n] for n in group] for group in _members(confirmed.objects))
    novelty = outlier_scores(likeness.images, "Looking for outliers" if verbose else None)
    result.outliers.extend(_outliers(novelty, names))
    if labels is not None:
        labels = [labels[n] for n in good]
        result.conflicts.extend(_conflicts(confirmed, labels, names))
        together = confirmed.objects, None if stated is None else stated[good]
        result.suspect_labels.extend(_suspects(sound, labels, *together, names, verbose))
    return result


def _checked_labels(labels: Any, count: int) -> list[Any]:
    if np.shape(labels) != (count,):
        raise BovwError(f"There are {count} images but {np.size(labels)} labels. Give one each.")
    return list(np.asarray(check_labels(labels)).tolist())


def _frame_or_fault(image: Any) -> np.ndarray | str:
    try:
        return read_frame(image)
    except UnreadableImageError as error:
        return str(error)


def _fault(name: Name, read: np.ndarray | str) -> Unreadable | None:
    if isinstance(read, str):
        return Unreadable(name, read.removeprefix(f"{name}: "), blank=False)
    return None if read.any() else Unreadable(name, "it is blank: all of one shade.", blank=True)


def _members(groups: np.ndarray) -> list[list[int]]:
    """The positions in each group of two or more, the largest group first."""
    members = defaultdict(list)
    for position, group in enumerate(groups.tolist()):
        members[group].append(position)
    return sorted((group for group in members.values() if len(group) > 1), key=len, reverse=True)


def _outliers(novelty: np.ndarray, names: list[Name]) -> list[Outlier]:
    order = np.argsort(-novelty, kind="stable")[: np.count_nonzero(novelty > 1)]
    return [Outlier(names[n], float(novelty[n])) for n in order]


def _conflicts(confirmed: Confirmed, labels: list[Any], names: list[Name]) -> list[Conflict]:
    return [
        Conflict([names[n] for n in group], [labels[n] for n in group])
        for group in _members(confirmed.pictures)
        if len({labels[n] for n in group}) > 1
    ]


def _suspects(
    images: Sequence[Any],
    labels: list[Any],
    objects: np.ndarray,
    stated: Any,
    names: list[Name],
    verbose: bool,
) -> list[Suspect]:
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        return []
    return [
        Suspect(names[n], labels[n], classes[suggested].item(), probability)
        for n, suggested, probability in find_wrong_labels(
            images, numbers, objects, stated, verbose
        )
    ]
