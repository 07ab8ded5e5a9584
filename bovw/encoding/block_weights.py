"""How much each block of columns says about the labels.

Ridge regression on the joined blocks is a Gaussian process with the kernel A = Σ w_b K_b + λ I,
where K_b holds the inner products of block b. With a = A⁻¹ Y, the likelihood of the labels Y
rises with w_b while trace(aᵀ K_b a) exceeds trace(A⁻¹ K_b) times a constant, so each round moves
the weights by that ratio. A few rounds from equal weights get the gain without fitting noise.
"""

import numpy as np
from scipy.linalg import lapack

from bovw._runtime.threads import map_blocks, serial_libraries

_ROWS = 1000
_ROUNDS = 4
_PACE = 6  # the power of the ratio in one round
_RIDGE = 0.06  # λ, for a kernel whose diagonal averages 1
_ROWS_FOR_HALF_PACE = 100


def sample_rows(count: int) -> np.ndarray:
    """The rows that the weights are learned from."""
    return np.sort(np.random.default_rng(0).permutation(count)[:_ROWS])


def learn_block_weights(
    blocks: list[np.ndarray], labels: np.ndarray, n_jobs: int | None = None
) -> np.ndarray:
    """A factor for each block, with squares that sum to 1. The blocks are centred in place."""
    kernels = map_blocks(lambda one: _centred_gram(blocks[one.start]), len(blocks), 1, n_jobs)
    outputs = labels.reshape(len(labels), -1).T
    targets = np.hstack([each[:, None] == np.unique(each) for each in outputs]).astype(np.float32)
    targets -= targets.mean(axis=0)
    pace = _PACE * len(labels) / (len(labels) + _ROWS_FOR_HALF_PACE)
    weights = np.full(len(blocks), 1 / len(blocks))
    with serial_libraries:
        for _ in range(_ROUNDS):
            weights *= _ratios(kernels, weights, targets) ** pace
            weights /= weights.sum()
    return np.sqrt(weights).astype(np.float32)


def _centred_gram(block: np.ndarray) -> np.ndarray:
    block -= block.mean(axis=0)
    return block @ block.T


def _ratios(kernels: list[np.ndarray], weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
    combined = np.tensordot(weights.astype(np.float32), kernels, 1)
    combined[np.diag_indices_from(combined)] += _RIDGE * combined.diagonal().mean() + 1e-6
    root = lapack.strtri(lapack.spotrf(combined, lower=True)[0], lower=True)[0]
    inverse = root.T @ root
    duals = inverse @ targets
    fit = np.array([np.vdot(kernel @ duals, duals) for kernel in kernels], float)
    cost = np.array([np.vdot(inverse, kernel) for kernel in kernels], float)
    if min(fit.min(), cost.min()) <= 0:  # one class, or a block that never varies
        return np.ones(len(kernels))
    return np.clip(fit / cost / (weights @ (fit / cost)), 0.8, 1.25)
