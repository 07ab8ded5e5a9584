"""How alike two rows must be to count as shots of one object.

No fixed cosine serves: two parts under one camera are more alike than two views of one toy. So
each row gets a bar of its own, from the cosines to its neighbours. The rule works on closeness,
-log(1 - cosine), in which a step of 0.45 shrinks the squared distance to 64%. The bar is the
lowest of three:

* A margin above the 15th neighbour. Unrelated rows thin out exponentially with closeness, so the
  step from the 30th neighbour to the 15th says how far above the 15th they still reach.
* A wide margin above a distant neighbour, for an object with more than 15 shots. That neighbour
  is still within the row's class, so that a uniform class is not taken for one object.
* The closeness of near copies.
"""

from typing import NamedTuple

import numpy as np

MOST_NEIGHBORS = 128

_RANK = 15
_REACH = 4.0  # in steps from one rank to half of it
_WIDE_MARGIN = 0.45
_NEW_ROW_MARGIN, _SMALL_SET_MARGIN = 0.25, 0.7
_COPY = 0.995  # a cosine


class Bars(NamedTuple):
    """For each row, the closeness of its unrelated neighbours, and that which a repeat exceeds."""

    background: np.ndarray
    bar: np.ndarray


def closeness(cosines: np.ndarray | float) -> np.ndarray:
    return -np.log(np.maximum(1 - np.asarray(cosines), 1e-6))


def set_bars(cosines: np.ndarray, total: int, class_sizes: np.ndarray, margin: float) -> Bars:
    """The bars of rows with these `cosines` to their nearest among `total` others.

    `margin` is the least by which a repeat stands out.
    """
    rank = _near_rank(total)
    # Centring a handful of rows pushes the cosines between unlike ones far below zero.
    near = np.maximum(_at(cosines, rank), -0.05)
    step = (_step(cosines, rank) + typical_step(cosines, total)) / 2
    local = near + np.maximum(margin, _REACH * step)
    far_rank = np.maximum(rank, np.minimum(2 * class_sizes // 3, total // 2))
    far = np.maximum(_at(cosines, far_rank), 0)
    # Repeats make a steep step at some ranks. Rows of few real dimensions make one at all ranks.
    steps = [float(np.median(_step(cosines, 2**n))) for n in range(7) if 2 ** (n + 1) <= total]
    wide = np.minimum(far + max(_WIDE_MARGIN, _REACH * min(steps, default=0)), closeness(_COPY))
    return Bars(np.where(local < wide, near, np.minimum(far, wide)), np.minimum(local, wide))


def stands_out(cosines: np.ndarray, total: int, shots: np.ndarray, typical: float) -> np.ndarray:
    """Whether new rows repeat the nearest of `total` known ones, an object with so many `shots`.

    This asks for twice the reach of `set_bars`. Holding two look-alikes out together costs
    little, but calling a new image a leak misleads.
    """
    rank = _near_rank(total)
    skipped = np.where((shots >= _RANK) & (shots + 2 * rank <= cosines.shape[1]), shots, 0)
    near = _at(cosines, skipped + rank)
    margin = _REACH * (near - _at(cosines, skipped + 2 * rank) + typical)
    if total < 2 * _RANK:  # too few to say how far unrelated rows reach
        margin = np.minimum(margin, _SMALL_SET_MARGIN)
    bar = np.maximum(near, 0) + np.maximum(margin, np.where(skipped, _WIDE_MARGIN, _NEW_ROW_MARGIN))
    return _at(cosines, 1) > np.minimum(bar, closeness(_COPY))


def typical_step(cosines: np.ndarray, total: int) -> float:
    """The median rise in closeness from the 30th neighbour to the 15th."""
    return float(np.median(_step(cosines, _near_rank(total))))


def _near_rank(total: int) -> int:
    return min(_RANK, max(total // 3, min(6, total // 2 + 1)))


def _step(cosines: np.ndarray, rank: int) -> np.ndarray:
    return _at(cosines, rank) - _at(cosines, 2 * rank)


def _at(cosines: np.ndarray, rank: np.ndarray | int) -> np.ndarray:
    """The closeness of the neighbour of this rank, or of the last one."""
    return closeness(cosines[np.arange(len(cosines)), np.clip(rank, 1, cosines.shape[1]) - 1])
