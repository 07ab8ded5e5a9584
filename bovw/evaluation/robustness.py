"""How accuracy falls as the test images are distorted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from bovw._checks import check_choice, check_count, one_each
from bovw._errors import BovwError
from bovw._runtime.progress import track
from bovw.datasets.sampling import balanced_sample
from bovw.images import as_images
from bovw.images.distortions import DISTORTIONS
from bovw.images.operations import Operation
from bovw.images.views import View, sources

SEVERITIES = (1, 2, 3, 4)
_IMAGES_PER_CALL = 16  # with all their views: enough for every thread, and few rows at once


@dataclass(frozen=True)
class Curve:
    """The scores under one kind of change, at rising severity."""

    amounts: list[str]  # such as "30°"
    accuracy: list[float]
    per_class: list[list[float]]  # for each severity, in the order of `classes`


@dataclass(frozen=True)
class Robustness:
    """What `measure_robustness` found.

    Each accuracy is the mean over classes, so that a sample estimates the same figure as the whole
    set. `n_images` of the `n_available` images were scored.

    Attributes
    ----------
    classes : list
    clean : float
        The accuracy on unchanged images. `clean_per_class` has it for each of `classes`.
    severities : list of int
    curves : dict
        A `Curve` for each kind of change.
    """

    classes: list[Any]
    clean: float
    clean_per_class: list[float]
    severities: list[int]
    curves: dict[str, Curve]
    n_images: int
    n_available: int

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        return asdict(self)

    def rows(self) -> list[list[str]]:
        """A table of text: the heading, then a row for each kind of change."""
        rows = [["Change", "Clean", *(f"Severity {n}" for n in self.severities), "Amounts"]]
        for name, curve in self.curves.items():
            scores = (f"{score:.1%}" for score in (self.clean, *curve.accuracy))
            rows.append([name, *scores, ", ".join(curve.amounts)])
        return rows

    def caption(self) -> str:
        """What the figures are, and whether they come from a sample."""
        scored = f"all {self.n_images}"
        if self.n_images < self.n_available:
            scored = f"a class-balanced sample of {self.n_images} of the {self.n_available}"
        return f"Mean per-class accuracy on {scored} images."


def measure_robustness(
    model: Any,
    X: Any,
    y: ArrayLike,
    changes: Iterable[str] | str | None = None,
    *,
    severities: Sequence[int] = SEVERITIES,
    max_images: int | None = 300,
    random_state: Any = 0,
    verbose: bool = False,
) -> Robustness:
    """Score a fitted `model` on the images `X`, clean and under changes of rising severity.

    Parameters
    ----------
    model : a fitted model that takes images
    X : sequence of images
    y : array of shape (n_images,)
        Their labels.
    changes : names or None
        Of "viewpoint", "rotation", "scale", "illumination", "deformation", "occlusion" and
        "clutter". None means all, which takes 29 predictions an image.
    severities : sequence of int from 1 to 4
    max_images : int or None
        A larger set is sampled, as evenly as its classes allow and with at least one of each.
    random_state : int, RandomState or None
        Fixes the sample and every distortion, so that models can be compared.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    Robustness

    Examples
    --------
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels").fit([ramp, ramp.T], ["across", "down"])
    >>> stress = measure_robustness(model, [ramp, ramp.T], ["across", "down"], "rotation")
    >>> stress.clean, list(stress.curves)
    (1.0, ['rotation'])
    """
    check_count("max_images", max_images, optional=True)
    names = _choose("changes", changes, DISTORTIONS)
    levels = sorted(map(int, _choose("severities", severities, SEVERITIES)))
    images = as_images(X)
    labels = one_each("y", y, len(images))
    classes, numbers = np.unique(labels, return_inverse=True)
    _check_known(classes.tolist(), model)
    seed = int(check_random_state(random_state).randint(2**31))
    count = max_images and max(max_images, len(classes))
    chosen = balanced_sample(numbers, count, np.random.default_rng(seed))
    kinds = [DISTORTIONS[name] for name in names]
    operations = [kind.operation(kind.amounts[n - 1]) for kind in kinds for n in levels]

    calls = np.split(chosen, range(_IMAGES_PER_CALL, len(chosen), _IMAGES_PER_CALL))
    hits = np.zeros((len(classes), 1 + len(operations)))
    for call in track(calls, len(calls), "Testing robustness" if verbose else None):
        predicted = np.asarray(model.predict(_views(images, call, operations, seed)))
        np.add.at(hits, numbers[call], predicted.reshape(len(call), -1) == labels[call, None])

    clean, *distorted = (hits.T / np.bincount(numbers[chosen])).tolist()
    curves = _curves(names, levels, distorted)
    counts = len(chosen), len(images)
    return Robustness(classes.tolist(), _mean(clean), clean, levels, curves, *counts)


def _choose(name: str, wanted: Any, choices: Collection[Any]) -> list[Any]:
    wanted = [wanted] if np.isscalar(wanted) else wanted
    chosen = list(dict.fromkeys(choices if wanted is None else wanted))
    for value in chosen or [wanted]:
        check_choice(f"Each of {name}", value, choices)
    return chosen


def _check_known(classes: list[Any], model: Any) -> None:
    known = np.asarray(getattr(model, "classes_", classes)).tolist()
    if set(known).isdisjoint(classes):
        raise BovwError(
            f"The model knows none of these labels: it has {known[0]!r} and the like, but the "
            f"images have {classes[0]!r}. Pass images of the classes that it was trained on."
        )


def _views(
    images: Sequence[Any], positions: np.ndarray, operations: list[Operation], seed: int
) -> list[View]:
    """An image has one seed, so that a higher severity is more of the same change."""
    chains = [(), *((operation,) for operation in operations)]
    places = positions.tolist()
    pairs = zip(places, sources([images[place] for place in places]), strict=True)
    return [View(source, chain, (seed, place)) for place, source in pairs for chain in chains]


def _curves(names: list[str], levels: list[int], per_class: list[list[float]]) -> dict[str, Curve]:
    scores, curves = iter(per_class), {}
    for name in names:
        _, amounts, template = DISTORTIONS[name]
        own = [next(scores) for _ in levels]
        curves[name] = Curve(
            [template.format(amounts[n - 1]) for n in levels], [*map(_mean, own)], own
        )
    return curves


def _mean(scores: list[float]) -> float:
    return float(np.mean(scores))
