"""The encoders that a union tries, from the smallest working size to the largest."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from bovw._runtime.progress import track
from bovw._runtime.threads import map_images, runs_locally, serial_libraries
from bovw.encoding.base import Encoder
from bovw.encoding.pilot import Pilot
from bovw.features import Extractor
from bovw.vocabulary import VocabularySet

_MEASURED_IMAGES = 16
_LOST_DETAIL = 2  # the images must have this many times the pixels that were used so far
_FEW_MISTAKES = 0.02


def candidates(
    encoders: Sequence[tuple[str, Encoder]],
    vocabularies: VocabularySet | None,
    n_words: int | None,
    random_state: Any,
) -> dict[str, Encoder]:
    """Checked, unfitted copies of the `encoders`, or of those that have given `vocabularies`."""
    # One seed for all, so that they sample the same images, which are then read once.
    seed = check_random_state(random_state).randint(2**31)
    copies = {name: clone(encoder) for name, encoder in encoders}
    if vocabularies:
        given = vocabularies.by_name(list(copies))
        copies = {name: copies[name].set_params(vocabulary=given[name]) for name in given}
    for encoder in copies.values():
        encoder.set_params(n_words=n_words or encoder.n_words, verbose=False, random_state=seed)
        encoder._check_parameters()
    return copies


def size_tiers(encoders: dict[str, Encoder]) -> list[dict[str, Encoder]]:
    """The encoders grouped by the area that they shrink an image to, the smallest first."""
    areas = {name: _working_area(encoder) for name, encoder in encoders.items()}
    return [
        {name: encoders[name] for name in areas if areas[name] == area}
        for area in sorted(set(areas.values()))
    ]


def is_worth_enlarging(tried: list[Encoder], images: Sequence[Any], pilot: Pilot | None) -> bool:
    """Whether the `images` have detail that those encoders never saw, and it might be needed."""
    measure = partial(_area, tried[-1].resolved_extractor())
    areas = list(map_images(measure, spread(images, _MEASURED_IMAGES)))
    if np.median(areas) < _LOST_DETAIL * _working_area(tried[-1]):
        return False
    if pilot is None:
        return True
    comparison = pilot.comparison()
    if not comparison.is_possible:
        return False
    with serial_libraries:
        answers = comparison.answers(comparison.choose_weights())
    return np.mean(answers != pilot.labels) > _FEW_MISTAKES


def fit_all(
    encoders: list[Encoder], images: Sequence[Any], n_jobs: int | None, caption: str | None
) -> None:
    """Learn each encoder's vocabulary. Much of k-means is serial, so each gets one thread."""
    for encoder in encoders:
        encoder.set_params(n_jobs=n_jobs)
    fit = partial(Encoder._fit_vocabulary, images=images)
    if runs_locally() and len(encoders) > 1:
        list(map_images(fit, encoders, n_jobs, caption))
    else:
        list(track(map(fit, encoders), len(encoders), caption))


def spread(images: Sequence[Any], most: int) -> list[Any]:
    """At most this many of the images, always the same ones, from all over the list."""
    return [images[i] for i in np.sort(np.random.default_rng(0).permutation(len(images))[:most])]


def _working_area(encoder: Encoder) -> float:
    return encoder.resolved_extractor().max_pixels or inf


def _area(extractor: Extractor, image: Any) -> int:
    width, height = extractor.describe(image).image_size
    return width * height
