"""One fold of a search.

The candidates form a tree, in which pipelines that begin alike share a branch. It is walked depth
first, so the rows of only one branch are in memory.
"""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sized
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import wraps
from time import perf_counter
from typing import Any, NamedTuple, Self, TypeVar

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from bovw._errors import BovwError, UnreadableImageError
from bovw.tuning.inputs import Inputs

T = TypeVar("T")
K = TypeVar("K")

_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score")


class Candidate(NamedTuple):
    number: int
    model: Pipeline
    keys: list[Hashable]  # one for each step, equal where a fit can be shared

    @classmethod
    def of(cls, number: int, model: Pipeline, parameters: dict[str, Any]) -> Self:
        keys = [_step_key(model, depth, parameters) for depth in range(len(model) - 1)]
        return cls(number, model, [*keys, number])


def _step_key(model: Pipeline, depth: int, parameters: dict[str, Any]) -> Hashable:
    try:
        return joblib.hash(model.steps[depth])
    except Exception:  # a lambda, say: then only the grid's very same objects count as equal
        later = {name for name, _ in model.steps[depth + 1 :]}
        return frozenset((k, id(v)) for k, v in parameters.items() if k.split("__")[0] not in later)


class Outcome(NamedTuple):
    """One candidate on one fold."""

    candidate: int
    fold: int
    scores: dict[str, Any]  # for "test" and perhaps "train": a number, a dict of them, or None
    fit_time: float
    score_time: float
    error: str | None = None  # why the fit failed


@dataclass(frozen=True)
class _Stage:
    """The first steps of a pipeline, fitted, and what they make of the fold."""

    steps: list[tuple[str, Any]]
    training: Any
    scored: dict[str, Any]  # by part. For "train", transform may differ from fit_transform.
    fit_time: float
    score_time: float


@dataclass(frozen=True)
class Fold:
    number: int
    train: np.ndarray
    test: np.ndarray
    y: Any
    fit_params: dict[str, Any]
    scorer: Callable[..., Any]
    error_score: Any
    score_train: bool

    def run(self, candidates: list[Candidate], inputs: Inputs) -> Iterator[Outcome]:
        """The outcome of each candidate, in no fixed order."""
        scored = {part: take(inputs.prepared, at) for part, at in self._parts().items()}
        training = take(inputs.prepared, self.train)
        seconds = inputs.seconds * len(self.train), inputs.seconds * len(self.test)
        return self._descend(candidates, _Stage([], training, scored, *seconds), inputs.given)

    def _parts(self) -> dict[str, np.ndarray]:
        return {"test": self.test} | ({"train": self.train} if self.score_train else {})

    def _descend(self, candidates: list[Candidate], stage: _Stage, X: Any) -> Iterator[Outcome]:
        branches = grouped(candidates, lambda candidate: candidate.keys[len(stage.steps)])
        for left, branch in zip(reversed(range(len(branches))), branches.values(), strict=True):
            # A step may overwrite its input, so all but the last to use these rows get a copy.
            yield from self._branch(branch, _copied(stage) if left else stage, X)

    def _branch(self, candidates: list[Candidate], stage: _Stage, X: Any) -> Iterator[Outcome]:
        model = candidates[0].model
        name, step = model.steps[len(stage.steps)]
        is_last = len(stage.steps) == len(model) - 1
        try:
            stage = self._fit(stage, name, step, is_last, _length(X))
        except Exception as error:
            self._raise_if_fatal(error)
            scores, why = dict.fromkeys(self._parts()), f"{type(error).__name__}: {error}"
            for candidate in candidates:
                yield Outcome(candidate.number, self.number, scores, stage.fit_time, 0, why)
            return
        if is_last:
            yield self._judge(candidates[0], stage, X)
        else:
            yield from self._descend(candidates, stage, X)

    def _fit(self, stage: _Stage, name: str, step: Any, is_last: bool, count: int | None) -> _Stage:
        if step is None or step == "passthrough":
            return replace(stage, steps=[*stage.steps, (name, step)])
        step, y, params = clone(step), take(self.y, self.train), self._params(name, count)
        rows, began = stage.training, perf_counter()
        if is_last:
            step.fit(rows, y, **params)
        elif hasattr(step, "fit_transform"):
            rows = step.fit_transform(rows, y, **params)
        else:
            rows = step.fit(rows, y, **params).transform(rows)
        fitted = perf_counter()
        scored = stage.scored if is_last else _transformed(step, stage.scored)
        times = stage.fit_time + fitted - began, stage.score_time + perf_counter() - fitted
        return _Stage([*stage.steps, (name, step)], rows, scored, *times)

    def _params(self, step: str, count: int | None) -> dict[str, Any]:
        """The step's fit parameters. Those with one value for each image are cut to the fold."""
        return {
            name.partition("__")[2]: take(value, self.train) if _length(value) == count else value
            for name, value in self.fit_params.items()
            if name.startswith(f"{step}__")
        }

    def _judge(self, candidate: Candidate, stage: _Stage, X: Any) -> Outcome:
        scores, seconds = {}, {}
        for part, positions in self._parts().items():
            model, images, began = copy(candidate.model), take(X, positions), perf_counter()
            model.steps = list(stage.steps)
            if part in stage.scored:
                _take_shortcut(model, images, stage.scored[part])
            scores[part] = self._score(model, images, take(self.y, positions))
            seconds[part] = stage.score_time + perf_counter() - began
            vars(model).clear()  # the shortcuts form a cycle, which would keep the rows alive
        return Outcome(candidate.number, self.number, scores, stage.fit_time, seconds["test"])

    def _score(self, model: Pipeline, X: Any, y: Any) -> Any:
        try:
            score = self.scorer(model, X) if y is None else self.scorer(model, X, y)
        except Exception as error:
            self._raise_if_fatal(error)
            return self._unscored(f"{type(error).__name__}: {error}")
        if not isinstance(score, dict):
            return _number(score)
        # Among several metrics, scikit-learn gives one that failed as the text of its error.
        return {
            k: self._unscored(v) if isinstance(v, str) else _number(v) for k, v in score.items()
        }

    def _unscored(self, why: str) -> Any:
        warnings.warn(f"Scoring failed, so the score is {self.error_score}. {why}", stacklevel=2)
        return self.error_score

    def _raise_if_fatal(self, error: Exception) -> None:
        """An unreadable image would fail every candidate, so there is no use in going on."""
        if self.error_score == "raise" or isinstance(error, UnreadableImageError):
            raise error


def _transformed(step: Any, parts: dict[str, Any]) -> dict[str, Any]:
    done = {}
    for part, rows in parts.items():
        with suppress(Exception):  # the scorer will then meet the same error, and it is reported
            done[part] = step.transform(rows)
    return done


def _take_shortcut(model: Pipeline, images: Any, rows: Any) -> None:
    """Let `model` answer for `images` from their finished `rows`.

    A scorer thus gets what `GridSearchCV` gives it: the whole pipeline, and the images themselves.
    """

    def shortcut(whole: Callable[..., Any], last: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(whole)
        def answer(X: Any, *args: Any, **kwargs: Any) -> Any:
            if X is images:
                return last(_copy(rows), *args, **kwargs)
            return whole(X, *args, **kwargs)

        return answer

    for name in _RESPONSES:
        if hasattr(model, name):
            setattr(model, name, shortcut(getattr(model, name), getattr(model[-1], name)))


def _number(score: Any) -> float:
    try:
        return float(np.asarray(score).item())
    except (TypeError, ValueError):
        raise BovwError(f"scoring must return a number, not {score!r:.60}.") from None


def _copied(stage: _Stage) -> _Stage:
    scored = {part: _copy(rows) for part, rows in stage.scored.items()}
    return replace(stage, training=_copy(stage.training), scored=scored)


def _copy(rows: Any) -> Any:
    return list(rows) if isinstance(rows, list) else deepcopy(rows)


def _length(values: Any) -> int | None:
    if shape := getattr(values, "shape", ()):
        return shape[0]
    is_list = isinstance(values, Sized) and not isinstance(values, str | dict | np.ndarray)
    return len(values) if is_list else None


def take(values: Any, positions: np.ndarray) -> Any:
    """Some rows of a list, an array, a sparse matrix or a data frame."""
    if values is None:
        return None
    if hasattr(values, "shape"):
        return getattr(values, "iloc", values)[np.asarray(positions)]
    return [values[position] for position in np.arange(len(values))[positions]]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
