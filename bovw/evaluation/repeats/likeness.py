"""Which images may be copies of each other, judged by two short descriptions of each."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from bovw._groups.linking import Survey
from bovw._groups.rule import closeness
from bovw._groups.sketch import learn_factors, sketch
from bovw._runtime.progress import track
from bovw._runtime.threads import map_images
from bovw.encoding import FisherVector
from bovw.evaluation.repeats.frames import read_frame
from bovw.features import DenseSIFT
from bovw.images import Displayed

SAMPLE = 400  # images from which the words are learned
BATCH = 256

_NEAREST = 5
_LEAST_LEAD = 0.06  # in closeness, over the near neighbour: a fifth of what makes a group
_CONTROL_RANK = 10
_CONTROLS = 30


class Likeness:
    """The likely pairs among two or more images that are not blank, as rows of two positions.

    A Fisher vector without positions survives crops and changes of view. A perceptual hash
    survives the blur of shrinking and compression, which can wipe out a small image's words.

    Attributes
    ----------
    same_contents : pairs whose Fisher vectors form a group, or stand out a little from the rest
    same_frames : pairs of each image and those with the nearest hashes
    controls : a sample of pairs that are alike, but show different objects
    """

    def __init__(self, images: Sequence[Any], frames: np.ndarray, caption: str | None) -> None:
        self.images, self.frames = images, frames
        sketches, signatures = _describe(images, caption)
        survey = Survey(sketches)
        groups, neighbors = survey.leaders, survey.neighbors.positions
        self.same_contents = _likely_pairs(survey)
        by_frame = Survey(sketch(signatures, learn_factors(signatures))).neighbors.positions
        self.same_frames = _pairs(by_frame[:, :_NEAREST])
        self.controls = _controls(neighbors, groups)


def read_frames(images: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the images that are not blank, and their frames."""
    frames = np.array(list(map_images(read_frame, images)))
    shown = np.flatnonzero(frames.any(axis=(1, 2)))
    return shown, frames[shown]


def _describe(images: Sequence[Any], caption: str | None) -> list[np.ndarray]:
    """The sketch of each image's Fisher vector, and its perceptual hash.

    Only a batch of whole rows is held at a time.
    """
    order = np.random.default_rng(0).permutation(len(images))
    shown, encoder = [Displayed(images[n]) for n in order], make_encoder()
    factors = learn_factors(rows := encoder.fit_transform(shown[:SAMPLE]))
    batches = (shown[start : start + BATCH] for start in range(SAMPLE, len(shown), BATCH))
    rest = (encoder.transform(batch, return_signatures=True) for batch in batches)
    encoded: Iterable[Any] = chain([(rows, encoder.signatures_)], rest)
    each = (
        one for rows, hashes in encoded for one in zip(sketch(rows, factors), hashes, strict=True)
    )
    described = zip(*track(each, len(images), caption), strict=True)
    return [np.array(values, np.float32)[np.argsort(order)] for values in described]


def _likely_pairs(survey: Survey) -> np.ndarray:
    """Each image with the leader of its group, and with its nearest others if they stand out."""
    positions, cosines = survey.neighbors
    leads = closeness(cosines[:, :_NEAREST]) - closeness(cosines[:, : survey.ranks.near][:, -1:])
    near = _pairs(positions[:, :_NEAREST])
    grouped = survey.leaders[near[:, 0]] == survey.leaders[near[:, 1]]
    return np.r_[_pairs(survey.leaders[:, None]), near[grouped | (leads.ravel() > _LEAST_LEAD)]]


def _pairs(partners: np.ndarray) -> np.ndarray:
    """Each line's number beside each of its values."""
    return np.c_[np.arange(len(partners)).repeat(partners.shape[1]), partners.ravel()]


def _controls(neighbors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each of some images with its first neighbour, from about the tenth, in another group."""
    later = neighbors[:, min(_CONTROL_RANK, len(groups) // 2) :]
    apart = groups[later] != groups[:, None]
    ones, ranks = np.nonzero(apart & (apart.cumsum(axis=1) == 1))
    return np.c_[ones, later[ones, ranks]][:: len(ones) // _CONTROLS + 1]


def make_encoder() -> FisherVector:
    """A quick one, whose rows do not change when an image is mirrored or given a quarter turn."""
    extractor = DenseSIFT(16, 4, (1.0, 0.75, 0.55), color=0.3, min_size=96, max_side=128)
    return FisherVector(
        extractor,
        max_words=128,
        pca_dims=48,
        whiten=0.8,
        intra=True,
        max_descriptors=12_000,
        soft_neighbors=2,
        mirror=True,
        rotate=True,
        align=True,
    )
