"""The fitted steps that the candidates of a search share within one fold.

The candidates form a tree, in which pipelines that begin alike share a branch. They are tried
depth first, so a fold remembers only the branch that it is on, and keeps rows only where it forks.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from time import perf_counter
from typing import Any

import numpy as np


@dataclass
class Candidate:
    """One point of the grid, as a path through the tree."""

    keys: list[Hashable]  # one for each transformer, equal where its fit can be shared
    forks: list[bool]  # whether that transformer's rows go on to more than one next step
    extractors: str  # equal where costly descriptors can be shared
    errors: list[str] = field(default_factory=list)  # of its fits that failed
    # What sharing spared it, over all folds.
    fit_seconds: float = 0.0
    score_seconds: float = 0.0

    def __sklearn_clone__(self) -> "Candidate":
        return self


@dataclass
class Stage:
    """A fitted transformer, with the seconds that its fit took."""

    key: Hashable
    step: Any
    seconds: float
    rows: Any = None  # of the training part, if they are kept
    scored: dict[bytes, tuple[Any, float]] = field(default_factory=dict)  # rows and seconds


class SharedFit:
    """One candidate on one fold. It serves as the `memory` of that candidate's pipeline.

    `branch` holds the stages that the last candidate left on this fold, and is changed in place.
    Rows of more than `max_bytes` wait in a temporary file: scikit-learn tries a candidate on every
    fold before the next, so all folds keep their rows at once, and to drop them would mean
    encoding the images again for each candidate.
    """

    location = None  # as of a `joblib.Memory`: the pipeline then makes no further clones of steps

    def __init__(self, candidate: Candidate, branch: list[Stage], max_bytes: float) -> None:
        self._candidate, self._branch, self._max_bytes = candidate, branch, max_bytes
        self._stages: list[Stage] = []
        del branch[_usable_length(branch, candidate.keys) :]

    def cache(self, fit_transform: Callable[..., Any], **_: Any) -> Callable[..., Any]:
        """The pipeline calls the result for each transformer in turn, for (rows, fitted step)."""

        def fit_once(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
            depth = len(self._stages)
            if depth < len(self._branch):
                stage = self._branch[depth]
                rows = _copy(stage.rows) if stage is self._branch[-1] else None  # else unused
                self._candidate.fit_seconds += stage.seconds
            else:
                began = perf_counter()
                rows, step = fit_transform(*args, **kwargs)
                stage = Stage(self._candidate.keys[depth], step, perf_counter() - began)
                stage.rows = self._kept(rows, depth)
                self._branch.append(stage)
            self._stages.append(stage)
            return rows, stage.step

        return fit_once

    def transform(self, X: Any, name: bytes) -> Any:
        """What the last step is handed for `X`. Equal `name`s mean equal `X`."""
        known = [depth for depth, stage in enumerate(self._stages) if name in stage.scored]
        start, seconds = 0, 0.0
        if known:
            rows, seconds = self._stages[known[-1]].scored[name]
            X, start = _copy(rows), known[-1] + 1
            self._candidate.score_seconds += seconds
        began = perf_counter()
        for depth, stage in enumerate(self._stages[start:], start):
            X = stage.step.transform(X)
            if (kept := self._kept(X, depth)) is not None:
                stage.scored[name] = kept, seconds + perf_counter() - began
        return X

    def _kept(self, rows: Any, depth: int) -> Any:
        """A copy for later candidates, since the next step may overwrite `rows`; or else None."""
        if not self._candidate.forks[depth]:
            return None
        is_array = type(rows) is np.ndarray and not rows.dtype.hasobject
        return _on_disk(rows) if is_array and rows.nbytes > self._max_bytes else _copy(rows)


def _usable_length(branch: list[Stage], keys: list[Hashable]) -> int:
    """How many stages lead to the deepest kept rows that lie on the path `keys`."""
    length = 0
    for depth, (stage, key) in enumerate(zip(branch, keys, strict=False)):
        if stage.key != key:
            break
        if stage.rows is not None:
            length = depth + 1
    return length


def _on_disk(rows: np.ndarray) -> np.ndarray | None:
    order: Any = "F" if np.isfortran(rows) else "C"  # the layout bears on how sums are rounded
    with suppress(OSError), TemporaryFile() as file:  # a full disk only ends the sharing
        rows.ravel(order).tofile(file)
        return np.asarray(np.memmap(file, rows.dtype, "r", shape=rows.shape, order=order))
    return None


def _copy(rows: Any) -> Any:
    return list(rows) if isinstance(rows, list) else deepcopy(rows)
