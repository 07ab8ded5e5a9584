"""A bounded, seeded sample of descriptors, spread over the images."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bovw._errors import BovwError
from bovw._runtime.threads import map_images
from bovw.features import Extractor, LocalFeatures
from bovw.features.binary import check_unpacked
from bovw.features.symmetry import Symmetry, move
from bovw.vocabulary.vocabulary import check_finite

_IMAGES_PER_ROUND = 250


def sample_descriptors(
    extractor: Extractor,
    images: Sequence[Any],
    size: int,
    rng: np.random.Generator,
    n_jobs: int | None = None,
    caption: str | None = None,
) -> LocalFeatures:
    """At most `size` patches in random order, positioned in an image of size (1, 1).

    Images are drawn at random, a round at a time, and each gives the same quota. So a large set of
    rich images is never read in full, and no image outweighs the others.
    """
    quota = -(-size // min(len(images), _IMAGES_PER_ROUND))
    order, seeds = rng.permutation(len(images)), rng.integers(2**32, size=len(images))
    parts: list[LocalFeatures] = []
    for start in range(0, len(images), _IMAGES_PER_ROUND):
        drawn = [(images[i], seeds[i]) for i in order[start : start + _IMAGES_PER_ROUND]]
        draw = partial(_draw, extractor, quota)
        parts += filter(len, map_images(draw, drawn, n_jobs, None if start else caption))
        if sum(map(len, parts)) >= 0.9 * size:
            break
    if not parts:
        raise BovwError(
            f"{extractor!r} found no features in any of these {len(images)} images. If they are "
            "small or smooth, use DenseSIFT (the dense preset)."
        )
    sample = _join(parts)
    check_finite(sample.descriptors, extractor)
    check_unpacked(sample.descriptors)
    return sample[rng.permutation(len(sample))[:size]]


def spread_over_views(
    sample: LocalFeatures, extractor: Extractor, views: Sequence[Symmetry]
) -> None:
    """Turn an equal share of the `sample`, in place, into each of the `views`."""
    for index, view in enumerate(views[1:], 1):
        share = slice(index, None, len(views))
        order = extractor.permutation(view, sample.descriptors.shape[1])
        sample.descriptors[share] = sample.descriptors[share][:, order]
        sample.positions[share] = move(sample.positions[share].copy(), (1, 1), [view]).T


def _draw(extractor: Extractor, quota: int, task: tuple[Any, int]) -> LocalFeatures:
    image, seed = task
    features = extractor.describe(image)
    if len(features) > quota:
        features = features[np.random.default_rng(seed).choice(len(features), quota, replace=False)]
    return features.scaled_to((1, 1)) if all(features.image_size) else features


def _join(parts: list[LocalFeatures]) -> LocalFeatures:
    if len(lengths := {part.descriptors.shape[1] for part in parts}) > 1:
        raise BovwError(f"Descriptors must have one length, but these have {sorted(lengths)}.")
    descriptors, positions, sizes, angles = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("descriptors", "positions", "sizes", "angles")
    )
    return LocalFeatures(descriptors, positions, sizes, angles, min(p.image_size for p in parts))
