"""Copies of whole pictures, as their perceptual hashes show them."""

import numpy as np

from bovw._groups.finding import learn_groups
from bovw._groups.neighbors import find_neighbors
from bovw._groups.rule import closeness
from bovw._groups.sketch import learn_factors, sketch, unit

_CAUTION = 1.4  # objects of one outline have close hashes, but a copy's is far closer still
_NEIGHBORS = 15
_SURE_LEAD = 2.0  # in closeness, over the last of those neighbours


def find_copies(signatures: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """Which of these hashes repeat a `known` one, or None if those are all alike."""
    if (fingerprints := learn_groups(known)[1]) is None:
        return None
    return fingerprints.repeated_by(sketch(signatures, fingerprints.factors), _CAUTION)


def pair_copies(signatures: np.ndarray) -> np.ndarray:
    """The pairs among two or more hashes that are surely copies, as rows of two positions."""
    points = unit(sketch(signatures, learn_factors(signatures.astype(np.float32))))
    points = unit(points - points.mean(axis=0))
    positions, cosines = find_neighbors(points, min(_NEIGHBORS, len(points) - 1))
    leads = closeness(cosines) - closeness(cosines[:, -1:]).clip(min=0)
    ones, ranks = np.nonzero((leads > _SURE_LEAD) & signatures.any(axis=1, keepdims=True))
    return np.c_[ones, positions[ones, ranks]]
