"""What the index keeps of an image.

Its features are first packed as *patches*, rows of bytes at a quarter of the size. A quantiser
turns those into a *signature* for scoring, and *keypoints* for verification. The layouts here are
part of the file format.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from bovw.features import Extractor, LocalFeatures
from bovw.images import Displayed
from bovw.retrieval.layout import starts_of
from bovw.retrieval.quantiser import Quantiser

# x and y in 65,536ths of the image's longer side, the size in 16ths of an octave with 192 for
# that side, and the angle in 256ths of a turn.
FRAME = np.dtype([("x", "<u2"), ("y", "<u2"), ("size", "u1"), ("angle", "u1")])
KEYPOINT = np.dtype([("code", "<u8"), ("word", "<u2"), ("frame", FRAME)])
FRAME_SIDE, FRAME_OCTAVE, FRAME_TURN = 2**16, 16, 256

_HEAD = np.dtype([("frame", FRAME), ("step", "<f4")])  # of a patch; int8 multiples of step follow
PATCH_HEAD_BYTES = _HEAD.itemsize

_IMAGE_PROBES = 2
_QUERY_PROBES, _QUERY_WORDS = 4, 3


class Signature(NamedTuple):
    """An image's distinct words, ascending, with one row for each."""

    words: np.ndarray  # uint16
    counts: np.ndarray  # uint16: the features that have it as their nearest word
    codes: np.ndarray  # uint64 (n, 2): the signs of the sum of their residuals


class Encoded(NamedTuple):
    signature: Signature
    keypoints: np.ndarray  # of KEYPOINT, ascending by word


def describe(extractor: Extractor, image: Any) -> LocalFeatures:
    """The features of an image as it is shown, so that files of any channels can be compared."""
    if isinstance(image, LocalFeatures):
        return image
    return extractor.describe(Displayed(image))


def pack_patches(features: LocalFeatures) -> np.ndarray:
    head = np.empty(len(features), _HEAD)
    shape = np.divide(features.image_size, max(*features.image_size, 1))
    x, y = features.places() * shape[:, None] * FRAME_SIDE
    octaves = np.log2(np.maximum(features.sizes / max(features.image_size), 1e-9))
    frames = head["frame"]
    frames["x"], frames["y"] = np.clip([x, y], 0, FRAME_SIDE - 1)
    frames["size"] = np.clip(np.rint(octaves * FRAME_OCTAVE) + 192, 0, 255)
    frames["angle"] = np.rint(features.angles * (FRAME_TURN / 360)) % FRAME_TURN
    head["step"] = np.maximum(np.abs(features.descriptors).max(axis=1) / 127, 1e-30)
    values = np.rint(features.descriptors / head["step"][:, None]).astype(np.int8)
    return np.hstack([as_bytes(head), values.view(np.uint8)])


def descriptors_of(patches: np.ndarray) -> np.ndarray:
    return patches[:, PATCH_HEAD_BYTES:].view(np.int8) * _heads(patches)["step"][:, None]


def as_bytes(records: np.ndarray) -> np.ndarray:
    return records.view(np.uint8).reshape(len(records), records.itemsize)


def _heads(patches: np.ndarray) -> np.ndarray:
    return patches[:, :PATCH_HEAD_BYTES].ravel().view(_HEAD)


def frames_of(patches: np.ndarray) -> np.ndarray:
    return _heads(patches)["frame"]


def encode_images(quantiser: Quantiser, images: Sequence[np.ndarray]) -> list[Encoded]:
    """Encode the patches of several images, so that one pass over the vocabulary serves all."""
    points = [quantiser.project(descriptors_of(patches)) for patches in images]
    words = quantiser.assign(np.concatenate(points), 1, _IMAGE_PROBES)
    nearest = np.split(words, starts_of([len(part) for part in points])[1:-1])
    return [_encode(quantiser, *image) for image in zip(images, points, nearest, strict=True)]


def encode_query(quantiser: Quantiser, patches: np.ndarray) -> Encoded:
    """A query also puts each feature in its runner-up words, where a second view may land."""
    points = quantiser.project(descriptors_of(patches))
    nearest = quantiser.assign(points, 1, _IMAGE_PROBES)
    others = quantiser.assign(points, _QUERY_WORDS, _QUERY_PROBES)
    words = np.hstack([nearest, np.where(others == nearest, -1, others)])
    return _encode(quantiser, patches, points, words)


def _encode(
    quantiser: Quantiser, patches: np.ndarray, points: np.ndarray, nearest: np.ndarray
) -> Encoded:
    """`nearest` has a row of words for each point, nearest first, with -1 for none."""
    features, ranks = np.nonzero(nearest >= 0)
    words = nearest[features, ranks].astype(np.uint16)
    order = np.argsort(words, kind="stable")
    features, ranks, words = features[order], ranks[order], words[order]
    residuals = points[features] - quantiser.centres[words]
    keypoints = np.empty(len(words), KEYPOINT)
    keypoints["code"] = _sign_codes(residuals[:, :64])[:, 0]
    keypoints["word"], keypoints["frame"] = words, frames_of(patches)[features]
    return Encoded(_aggregate(words, residuals, ranks == 0), keypoints)


def _sign_codes(vectors: np.ndarray) -> np.ndarray:
    """The signs of rows of 64 m values, as uint64 of shape (n, m)."""
    return np.packbits(vectors > 0, axis=1).view("<u8")


def _aggregate(words: np.ndarray, residuals: np.ndarray, is_nearest: np.ndarray) -> Signature:
    """Runners-up count only in words that are nobody's nearest, so an image matches itself."""
    distinct, slots = np.unique(words, return_inverse=True)
    counts = np.bincount(slots[is_nearest], minlength=len(distinct))
    weights = (is_nearest | (counts[slots] == 0)).astype(np.float32)
    shape = len(distinct), len(words)
    sums = scipy.sparse.csc_array((weights, slots, np.arange(len(words) + 1)), shape) @ residuals
    return Signature(distinct, np.minimum(counts, 2**16 - 1).astype(np.uint16), _sign_codes(sums))
