"""Turning each patch to a standard pose.

A mirror image or a quarter turn of a patch only reorders its descriptor. Of those views, a patch
takes the one that has the largest inner product with a template. An image and its turned copies
then give the same patches, at the cost of one view where pooling them would cost up to eight.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bovw._errors import BovwError
from bovw._runtime.kernels import kernel, kernel_input
from bovw.features import Extractor, LocalFeatures
from bovw.features.symmetry import Symmetry
from bovw.vocabulary.affine import Affine
from bovw.vocabulary.products import Packed, multiply, operand, stack

_ROUNDS = 8
_SAMPLE = 2000
_CHUNK = 512  # patches, which stay in the cache from one product to the next


@dataclass(frozen=True, eq=False)
class Alignment:
    """The views that a patch chooses from, and the template that it chooses by.

    Attributes
    ----------
    views : bool array of shape (n_views, 3)
        The flags of each `Symmetry`, the patch itself first.
    orders : int array of shape (n_views, descriptor length)
        The reordering that makes each view.
    template : array of shape (descriptor length + 2,)
        The last two values weigh the patch's offset from the centre of the image.
    """

    views: np.ndarray
    orders: np.ndarray
    template: np.ndarray

    def __post_init__(self) -> None:
        every = np.arange(len(self.template) - 2)
        is_whole = self.views.shape == (len(self.orders), 3) and self.orders.ndim == 2
        if not (is_whole and all(np.array_equal(np.sort(order), every) for order in self.orders)):
            raise BovwError("Each view of an alignment must reorder the values of a descriptor.")

    @classmethod
    def learn(
        cls,
        sample: LocalFeatures,
        extractor: Extractor,
        views: Sequence[Symmetry],
        position: float,
    ) -> Self:
        """Move the template to the mean of the aligned patches, as k-means moves a centre.

        `position` weighs the place of a patch against its descriptor, as in an encoder.
        """
        sample = sample[:_SAMPLE]
        length = sample.descriptors.shape[1]
        orders = np.array([extractor.permutation(view, length) for view in views], np.uint32)
        weight = position**2 * sample.descriptors.var(axis=0).sum()
        start = np.random.default_rng(0).normal(size=orders.shape[1] + 2)
        start[-2:] *= bool(position)
        alignment = cls(np.array(views, bool), orders, start)
        for _ in range(_ROUNDS):
            aligned = alignment.apply(sample)
            mean = aligned.descriptors.mean(axis=0, dtype=float)
            offset = aligned.places().mean(axis=1) - 0.5 if position else np.zeros(2)
            # What all views share cannot tell them apart, and would only cost precision.
            template = np.append(mean - mean[orders].mean(axis=0), weight * offset)
            alignment = replace(alignment, template=template)
        return alignment

    def apply(self, features: LocalFeatures) -> LocalFeatures:
        """`features` in their standard poses, positioned in an image of size (1, 1)."""
        unused = stack([self._matcher.packed])  # there is nothing to project onto
        poses, places, _ = self.project(features, unused, n_dims=0)
        descriptors = np.take_along_axis(features.descriptors, self.orders[poses], axis=1)
        size = (1, 1) if all(features.image_size) else features.image_size
        return LocalFeatures(descriptors, places.T, features.sizes, features.angles, size)

    def project(
        self, features: LocalFeatures, projections: Packed, n_dims: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patch's view, its place in that view as (2, n) fractions, and its point.

        No descriptor is reordered: it goes through that of the rounded `projections` which belongs
        to its view.
        """
        count, (width, height) = len(features), features.image_size
        poses, places = np.empty(count, np.uint8), np.empty((2, count), np.float32)
        points = np.empty((count, n_dims), np.float32)
        patches = (kernel_input(a, np.float32) for a in (features.descriptors, features.positions))
        matching = *self._matcher.packed, *self._offset_maps
        _project(
            *patches, (width or 1, height or 1), matching, (*projections,), poses, places, points
        )
        return poses, places, points

    @cached_property
    def _matcher(self) -> Affine:
        """From a descriptor to the inner product of each of its views with the template."""
        templates = self.template[:-2][np.argsort(self.orders, axis=1)]
        return Affine(templates.T, np.zeros(len(templates)), rounded=True)

    @cached_property
    def _offset_maps(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for a patch's offset from the centre, and each view's matrix on offsets."""
        turns = np.array([_turn_matrix(*view) for view in self.views], np.float32)
        return np.float32(self.template[-2:]) @ turns, turns


def _turn_matrix(flip_x: bool, flip_y: bool, swap: bool) -> np.ndarray:
    flips = np.diag([-1 if flip_x else 1, -1 if flip_y else 1])
    return flips[::-1] if swap else flips


@kernel
def _project(
    descriptors: np.ndarray,
    positions: np.ndarray,
    size: tuple[int, int],
    matching: tuple[np.ndarray, ...],
    projections: tuple[np.ndarray, ...],
    poses: np.ndarray,
    places: np.ndarray,
    points: np.ndarray,
) -> None:
    templates, template_gains, zeros, offset_weights, turns = matching
    panels, gains, biases = projections
    matches, rows = np.empty((_CHUNK, len(turns)), np.float32), np.empty(_CHUNK + 1, np.uint32)
    for start in range(0, len(poses), _CHUNK):
        part = slice(start, start + _CHUNK)
        x, scales = operand(descriptors[part], panels, True)
        every, own = np.arange(len(x), dtype=np.uint32), poses[part]
        multiply(x, scales, every, templates, template_gains, zeros, matches)
        _best_poses(matches, positions[part], size, offset_weights, turns, own, places[:, part])
        for pose in range(len(turns) if points.size else 0):
            count = 0
            for i in range(len(x)):
                rows[count] = i
                count += own[i] == pose
            multiply(x, scales, rows[:count], panels[pose], gains[pose], biases[pose], points[part])


@kernel
def _best_poses(
    matches: np.ndarray,
    positions: np.ndarray,
    size: tuple[int, int],
    offset_weights: np.ndarray,
    turns: np.ndarray,
    poses: np.ndarray,
    places: np.ndarray,
) -> None:
    for i in range(len(poses)):
        x = np.float32(positions[i, 0] / size[0] - 0.5)
        y = np.float32(positions[i, 1] / size[1] - 0.5)
        best, highest = 0, np.float32(-np.inf)
        for view in range(len(turns)):
            score = matches[i, view] + offset_weights[view, 0] * x + offset_weights[view, 1] * y
            best += (view - best) * (score > highest)  # a branch would be mispredicted
            highest = max(score, highest)
        poses[i] = best
        for axis in range(2):
            places[axis, i] = np.float32(0.5) + turns[best, axis, 0] * x + turns[best, axis, 1] * y
