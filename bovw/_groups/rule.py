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

Where the classes are small, a nearer neighbour takes the place of the 15th, and the wide margin is
wider. Otherwise each class would stand out as one object.
"""

from typing import NamedTuple

import numpy as np

from bovw._groups.sketch import WIDTH

MOST_NEIGHBORS = 128

_RANK = 15
_REACH = 4.0  # in steps from one rank to half of it
_WIDE_MARGIN = 0.45
_SMALL_SET_MARGIN = 0.7
_NEW_ROW_MARGIN, _NEW_ROW_REACH = 0.28, 5.5
_COPY = 0.995  # a cosine


class Ranks(NamedTuple):
    """Which neighbour is the near one, which is each row's far one, and the margin above that."""

    near: int
    far: np.ndarray
    wide_margin: float


class Bars(NamedTuple):
    """For each row, the closeness of its unrelated neighbours, and that which a repeat exceeds."""

    background: np.ndarray
    bar: np.ndarray


def closeness(cosines: np.ndarray | float) -> np.ndarray:
    return -np.log(np.maximum(1 - np.asarray(cosines), 1e-6))


def choose_ranks(count: int, class_sizes: np.ndarray | None) -> Ranks:
    """The ranks for `count` rows, given the size of each one's class if that is known."""
    near = min(_RANK, max((count - 1) // 3, min(6, (count + 1) // 2)))
    in_class = 2 * (np.full(count, count // 3) if class_sizes is None else class_sizes) // 3
    far = np.maximum(near, np.minimum(in_class, (count - 1) // 2))
    usual = near if class_sizes is None else max(2, int(np.median(in_class)))
    return Ranks(min(near, usual), far, _SMALL_SET_MARGIN if usual < near else _WIDE_MARGIN)


def set_bars(cosines: np.ndarray, ranks: Ranks, margin: float, width: int) -> Bars:
    """The bars of rows with these `cosines` to their nearest others, at least `margin` high."""
    # Centring a handful of rows pushes the cosines between unlike ones far below zero.
    near, far = np.maximum(_at(cosines, ranks.near), -0.05), np.maximum(_at(cosines, ranks.far), 0)
    step = (_step(cosines, ranks.near) + typical_step(cosines, ranks.near)) / 2
    local = near + np.maximum(margin * _chance(width), _REACH * step)
    # Repeats make a steep step at some ranks. Rows of few real dimensions make one at all ranks.
    steps = [typical_step(cosines, 2**n) for n in range(cosines.shape[1].bit_length() - 1)]
    wide = far + max(ranks.wide_margin * _chance(width), _REACH * min(steps, default=0))
    wide = np.minimum(wide, closeness(_COPY))
    return Bars(np.where(local < wide, near, np.minimum(far, wide)), np.minimum(local, wide))


def stands_out(
    cosines: np.ndarray, rank: int, shots: np.ndarray, typical: float, width: int, caution: float
) -> np.ndarray:
    """Whether new rows repeat the nearest known one, whose object has so many `shots`.

    This asks for nearly thrice the reach of `set_bars`. Holding two look-alikes out together costs
    little, but calling a new image a leak misleads.
    """
    skipped = np.where((shots >= _RANK) & (shots + 2 * rank <= cosines.shape[1]), shots, 0)
    margin = _NEW_ROW_REACH * (_step(cosines, rank, skipped) + typical)
    least = np.where(skipped, _WIDE_MARGIN, _NEW_ROW_MARGIN) * _chance(width)
    bar = np.maximum(_at(cosines, skipped + rank), 0) + caution * np.maximum(margin, least)
    if rank < _RANK:  # too few rows to say how far unrelated ones reach
        most = caution * max(_SMALL_SET_MARGIN * _chance(width), _NEW_ROW_REACH * typical)
        bar = np.minimum(bar, np.maximum(_at(cosines, _RANK), 0) + most)
    return _at(cosines, 1) > np.minimum(bar, closeness(_COPY))


def typical_step(cosines: np.ndarray, rank: int) -> float:
    """The median rise in closeness from the neighbour of twice this rank to that of this rank."""
    return float(np.median(_step(cosines, rank)))


def _chance(width: int) -> float:
    """How much more the cosines of unrelated rows scatter at this width than at a full sketch's."""
    return float(np.sqrt(WIDTH / width))


def _step(cosines: np.ndarray, rank: int, skipped: np.ndarray | int = 0) -> np.ndarray:
    return _at(cosines, skipped + rank) - _at(cosines, skipped + 2 * rank)


def _at(cosines: np.ndarray, rank: np.ndarray | int) -> np.ndarray:
    """The closeness of the neighbour of this rank, or of the last one."""
    return closeness(cosines[np.arange(len(cosines)), np.clip(rank, 1, cosines.shape[1]) - 1])
