"""Runs of rows laid end to end in one array, and checks of such layouts.

Kernels do not check bounds, so whatever a saved file supplies is checked when it is built.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Runs:
    """Rows of bytes for each image: those of image i are `rows[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    rows: np.ndarray

    def __post_init__(self) -> None:
        check_array(self.rows, np.uint8, None, None)
        check_starts(self.starts, len(self.rows))

    @classmethod
    def of(cls, runs: Sequence[np.ndarray]) -> "Runs":
        rows = np.concatenate(runs) if runs else np.empty((0, 0), np.uint8)
        return cls(starts_of([len(run) for run in runs]), rows)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, image: int) -> np.ndarray:
        return self.rows[self.starts[image] : self.starts[image + 1]]

    def pick(self, chosen: np.ndarray) -> list[np.ndarray]:
        return [self[image] for image in np.flatnonzero(chosen).tolist()]


def starts_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each run starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of the index do not fit together")


def check_array(array: np.ndarray, dtype: type, *shape: int | None) -> None:
    """None in `shape` stands for any length."""
    require(array.dtype == dtype and array.ndim == len(shape) and array.flags.c_contiguous)
    require(all(want in (None, length) for want, length in zip(shape, array.shape, strict=True)))


def check_starts(starts: np.ndarray, total: int) -> None:
    check_array(starts, np.int64, None)
    require(starts[0] == 0 and starts[-1] == total and (starts[:-1] <= starts[1:]).all())
