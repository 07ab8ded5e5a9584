"""Clustering points into words."""

import warnings

import numpy as np
import scipy.sparse

from bovw._runtime.threads import map_blocks, serial_libraries, serial_openmp
from bovw.features.binary import is_binary
from bovw.vocabulary.affine import Affine, local_origin

KMEANS = ("minibatch", "lloyd")

_BATCH = 4096
_MINIBATCH_POINTS = 20  # a word
_POLISHING_PASSES = 6
_LLOYD_PASSES = 100
_MAJORITY_PASSES = 8
_VARIANCE_FLOOR = 0.05  # of the pooled variance within words


def learn_centres(
    points: np.ndarray, n_words: int, kmeans: str, seed: int, n_jobs: int | None = None
) -> np.ndarray:
    """The k-means centres of float32 `points`, the same at any thread count.

    Points that are bits get binary centres, by k-majority (Grana et al., 2013), so that the nearest
    centre is the nearest by Hamming distance. Those also classify better than means of bits.
    """
    start = _distinct_points(points, n_words, np.random.default_rng(seed))
    if is_binary(points):
        passes = _LLOYD_PASSES if kmeans == "lloyd" else _MAJORITY_PASSES
        return lloyd(points, start, passes, n_jobs, binary=True)
    if (origin := local_origin(points[:_BATCH])).any():
        points, start = points - origin, start - origin
    if kmeans == "lloyd":
        return origin + lloyd(points, start, _LLOYD_PASSES, n_jobs)
    # A full pass on our kernel costs a quarter of a pass of mini-batches, and gains more.
    return origin + lloyd(points, _minibatch(points, start, seed), _POLISHING_PASSES, n_jobs)


def _minibatch(points: np.ndarray, start: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.cluster import MiniBatchKMeans  # here, since prediction does not need it

    points = points[:: max(1, len(points) // (_MINIBATCH_POINTS * len(start)))]
    model = MiniBatchKMeans(
        len(start),
        init=start,
        n_init=1,
        batch_size=min(_BATCH, max(256, len(points) // 16)),
        max_iter=2,
        max_no_improvement=None,  # its test sums over threads, in an order that varies
        reassignment_ratio=0,
        compute_labels=False,
        random_state=seed,
    )
    # OpenMP threads wait by spinning, which on a busy machine costs a small fit many times over.
    with serial_libraries, serial_openmp():
        return model.fit(points).cluster_centers_


def lloyd(
    points: np.ndarray,
    centres: np.ndarray,
    passes: int,
    n_jobs: int | None = None,
    *,
    binary: bool = False,
) -> np.ndarray:
    """Move `centres` to the means of their points, until none moves or `passes` are done.

    With `binary`, each bit of a centre is instead that of most of its points.
    """
    for _ in range(passes):
        words = nearest_centres(points, centres, n_jobs)
        counts = np.bincount(words, minlength=len(centres))[:, None]
        means = _sums(points, words, len(centres)) / np.maximum(counts, 1)
        moved = np.where(counts > 0, means > 0.5 if binary else means, centres).astype(np.float32)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres


def nearest_centres(
    points: np.ndarray, centres: np.ndarray, n_jobs: int | None = None
) -> np.ndarray:
    """The index of the centre nearest each point, found on all cores."""
    nearness = Affine.nearness(centres, local_origin(centres))
    blocks = map_blocks(lambda rows: nearness.top(points[rows])[0], len(points), _BATCH, n_jobs)
    return np.concatenate(blocks)[:, 0]


def word_statistics(
    points: np.ndarray, centres: np.ndarray, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's variance in each dimension, and its share of the points."""
    words = nearest_centres(points, centres, n_jobs)
    counts = np.bincount(words, minlength=len(centres)) + 1.0
    squares = _sums(np.square(points - centres[words]), words, len(centres))
    pooled = squares.sum(axis=0) / len(points)
    pooled = np.maximum(pooled, 1e-3 * pooled.mean() or 1)
    # One imagined point of pooled variance keeps rare and constant words defined.
    variances = np.maximum((squares + pooled) / counts[:, None], _VARIANCE_FLOOR * pooled)
    return variances, counts / counts.sum()


def fit_mixture(
    points: np.ndarray, centres: np.ndarray, variances: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Refine words into a Gaussian mixture with diagonal covariances, by EM."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(
        len(centres),
        covariance_type="diag",
        means_init=centres.astype(np.float64),
        precisions_init=1 / variances,
        weights_init=priors,
        init_params="random_from_data",
        reg_covar=_VARIANCE_FLOOR * float((priors[:, None] * variances).sum(axis=0).min()),
        tol=0.01,
        max_iter=30,
        random_state=0,
    )
    with serial_libraries, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(points.astype(np.float64))
    return mixture.means_, mixture.covariances_, mixture.weights_


def _distinct_points(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random points, repeats last: flat patches are all alike, and would waste words."""
    drawn = points[rng.permutation(len(points))[: 8 * count]]
    repeated = np.ones(len(drawn), bool)
    as_bytes = drawn.view(f"V{drawn.strides[0]}").ravel()
    repeated[np.unique(as_bytes, return_index=True)[1]] = False
    return drawn[np.argsort(repeated, kind="stable")[:count]]


def _sums(points: np.ndarray, words: np.ndarray, n_words: int) -> np.ndarray:
    ones, starts = np.ones(len(words), points.dtype), np.arange(len(words) + 1)
    return scipy.sparse.csc_array((ones, words, starts), (n_words, len(words))) @ points
