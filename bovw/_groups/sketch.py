"""Short rows that keep what is peculiar to each image."""

from typing import Any

import numpy as np
from scipy import sparse

from bovw._runtime.threads import map_blocks

WIDTH = 1024  # a cosine is then off by about 0.03

_BLOCK_ROWS = 256
_SAMPLE_ROWS = 2048
_LEAST_VARIANCE = 0.05  # as a share of the mean, so that a column that hardly varies stays quiet
_STRONG_SHARE, _FEWEST_STRONG = 0.8, 4 * WIDTH
_WEAK_FACTOR = 0.1


def learn_factors(rows: Any) -> np.ndarray:
    """A factor for each column, which evens out the variances and gives it a random sign.

    What a whole class shares lies in few columns of large variance. Two shots of one object agree
    in the other columns too, so equal variances tell them from two members of a class. The weakest
    columns of a long row are muted: they sway no classifier, but their number could hide a likeness
    in those that do.
    """
    variances = _variances(rows[:: -(-rows.shape[0] // _SAMPLE_ROWS)])
    relative = variances / variances.mean() if variances.any() else variances
    # Unequal sizes keep rows of whole numbers from cancelling or colliding when they are folded.
    draws = np.random.default_rng(0).uniform(-0.1, 0.1, len(variances))
    factors = (np.sign(draws) + draws) / np.sqrt(relative + _LEAST_VARIANCE)
    return np.where(_is_weak(relative), _WEAK_FACTOR * factors, factors).astype(np.float16)


def sketch(rows: Any, factors: np.ndarray) -> np.ndarray:
    """A count sketch: column j, times its factor, is added to column j % WIDTH."""
    factors = factors.astype(np.float32)
    if sparse.issparse(rows):
        columns = np.arange(len(factors))
        folding = sparse.csr_matrix((factors, (columns, columns % WIDTH)))
        return (rows @ folding).astype(np.float32).toarray()
    return np.concatenate(
        map_blocks(lambda part: _fold(rows[part], factors), len(rows), _BLOCK_ROWS)
    )


def unit(short: np.ndarray) -> np.ndarray:
    """`short`, with each row scaled in place to length 1, or left at zero."""
    short /= np.sqrt(np.einsum("nd,nd->n", short, short))[:, None] + 1e-30
    return short


def _is_weak(variances: np.ndarray) -> np.ndarray:
    """Which columns are left once the strongest, which hold most of the variance, are taken."""
    descending = -np.sort(-variances)
    last = np.searchsorted(descending.cumsum(dtype=float), _STRONG_SHARE * descending.sum())
    return variances < descending[min(max(int(last), _FEWEST_STRONG), len(variances) - 1)]


def _variances(rows: Any) -> np.ndarray:
    if sparse.issparse(rows):
        sums, squares = (np.ravel(terms.sum(axis=0)) for terms in (rows, rows.multiply(rows)))
    else:
        sums, squares = np.einsum("nd->d", rows), np.einsum("nd,nd->d", rows, rows)
    return np.maximum(squares / rows.shape[0] - (sums / rows.shape[0]) ** 2, 0)


def _fold(rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    whole = len(factors) // WIDTH * WIDTH
    rest = rows[:, whole:] * factors[whole:]
    if not whole:
        return rest.astype(np.float32, copy=False)
    stacked = rows[:, :whole].reshape(len(rows), -1, WIDTH)
    folded = np.einsum("nkd,kd->nd", stacked, factors[:whole].reshape(-1, WIDTH))
    folded[:, : rest.shape[1]] += rest
    return folded.astype(np.float32, copy=False)
