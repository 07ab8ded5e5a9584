"""PCA and whitening of descriptors."""

import numpy as np
import scipy.linalg

from bovw._errors import BovwError

_FLOOR = 1e-4  # of the largest variance: whitening must not blow up directions that hold only noise


def learn_projection(descriptors: np.ndarray, n_dims: int, whiten: float) -> np.ndarray:
    """The leading principal axes as columns, each divided by its deviation to the `whiten`."""
    length = descriptors.shape[1]
    if n_dims > length:
        raise BovwError(f"pca_dims={n_dims} is more than the {length} values of a descriptor.")
    centred = descriptors - descriptors.mean(axis=0, dtype=np.float64).astype(np.float32)
    covariance = (centred.T @ centred).astype(np.float64) / len(centred)
    variances, axes = scipy.linalg.eigh(covariance)
    variances, axes = variances[::-1][:n_dims], axes[:, ::-1][:, :n_dims]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(n_dims)])
    variances = np.maximum(variances, _FLOOR * variances[0] if variances[0] > 0 else 1)
    return axes / variances ** (whiten / 2)
