"""How unlike the training images an image is, judged from a few cues.

The cues are gathered while the image is encoded. Some describe the whole picture: its size,
brightness, contrast, sharpness and grain, and whether it fits the learned intensity range. Each
vocabulary adds how far the patches lie from their words, how usual the mixture of words is, and how
many patches there are. `Pixels` has no words, and so notices less.

To set the threshold, each training image is scored with its group held out, and a margin is left
beyond the 95th percentile. The words are not learned again for this. They fit their own training
images a little too well, so the margin is wider for a small set.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bovw._checks import one_each
from bovw._groups import find_groups
from bovw._saved import check_shape

_REFERENCES = 400
_NEIGHBORS = 3
_BATCH = 1024


@dataclass(frozen=True, eq=False)
class Novelty:
    """The cues of some training images, and how far from them a familiar image may lie.

    The score is the mean Mahalanobis distance to the three nearest of them, so a training set may
    hold several kinds of image. It is scaled so that the threshold is 1.

    Attributes
    ----------
    centre : array of shape (n_cues,)
    axes : array of shape (n_cues, n_cues)
        Whitens centred cues, in units of the threshold.
    references : array of shape (n_references, n_cues)
        The whitened cues of up to 400 training images.
    """

    centre: np.ndarray
    axes: np.ndarray
    references: np.ndarray

    def __post_init__(self) -> None:
        check_shape(self, (len(self.centre),) * 2, "axes")
        check_shape(self, (max(1, len(self.references)), len(self.centre)), "references")

    @classmethod
    def learn(
        cls,
        cues: np.ndarray,
        rows: np.ndarray,
        tolerances: Callable[[int], np.ndarray],
        stated: ArrayLike | None = None,
    ) -> Self | None:
        """Learn from the training images' cues, or return None if under two have features.

        The `rows` show which are repeat shots, and the `stated` groups join those. `tolerances`
        gives, for a number of different objects, the least spread to assume in each cue.
        """
        drawn = np.sort(np.random.default_rng(0).permutation(len(rows))[:_REFERENCES])
        drawn = drawn[[rows[index].any() for index in drawn]]
        if len(drawn) < 2:
            return None
        stated = None if stated is None else one_each("groups", stated, len(rows))[drawn]
        groups = find_groups(rows if len(drawn) == len(rows) else rows[drawn], stated)
        groups = groups if groups.max() >= _NEIGHBORS else np.arange(len(drawn))
        count, known = groups.max() + 1, np.ma.masked_invalid(cues[drawn])
        centre = known.mean(axis=0).filled(0)
        centred = (known - centre).filled(0)
        axes = _whitening(centred, tolerances(count), count)
        axes /= _threshold(centred @ axes, groups)
        return cls(centre, axes, centred @ axes)

    def score(self, cues: np.ndarray) -> np.ndarray:
        """The novelty of each row of `cues`. A cue that is NaN counts as typical."""
        points = np.nan_to_num(cues - self.centre) @ self.axes
        batches = np.split(points, range(_BATCH, len(points), _BATCH))
        return np.concatenate([_nearest(_distances(part, self.references)) for part in batches])


def novelty_of(step: object, cues: np.ndarray) -> np.ndarray | None:
    """The score of each row of `cues`, or None if `step` has learned no `novelty_`."""
    novelty = getattr(step, "novelty_", None)
    return novelty.score(cues) if novelty else None


def _whitening(centred: np.ndarray, tolerances: np.ndarray, n_groups: int) -> np.ndarray:
    """Correlations are trusted only as far as there are more objects than cues."""
    covariance = centred.T @ centred / (len(centred) - 1)
    trust = n_groups / (n_groups + len(tolerances))
    covariance = trust * covariance + np.diag((1 - trust) * covariance.diagonal() + tolerances**2)
    return np.linalg.cholesky(np.linalg.inv(covariance))


def _threshold(points: np.ndarray, groups: np.ndarray) -> float:
    """Score each image with its group held out, and leave a margin beyond nearly all of them.

    The margin widens to take in 99% of them, but not so far that a few bad frames among the
    training images would make junk familiar. A change within the tolerances is never news.
    """
    distances, n_groups = _distances(points, points), groups.max() + 1
    distances[groups[:, None] == groups] = np.inf
    held_out = _nearest(distances, min(_NEIGHBORS, n_groups - 1)).clip(min=1)
    most, nearly_all = np.quantile(held_out, [0.95, 0.99])
    return float(max((1.35 + 5 / n_groups) * most, min(nearly_all, 1.6 * most)))


def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = np.vecdot(points, points)[:, None] + np.vecdot(others, others) - 2 * points @ others.T
    return np.sqrt(squares.clip(min=0))


def _nearest(distances: np.ndarray, count: int = _NEIGHBORS) -> np.ndarray:
    return np.sort(distances, axis=1)[:, :count].mean(axis=1)
