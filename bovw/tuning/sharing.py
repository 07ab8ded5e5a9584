"""The pipeline that a search fits in place of the user's, and the work that its copies share."""

import hashlib
import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, Self

import cloudpickle
import joblib
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from bovw._errors import UnreadableImageError
from bovw._runtime.progress import track
from bovw._runtime.threads import runs_locally
from bovw._structure import group_keywords, readers
from bovw.features import Extractor, ImageTransformer
from bovw.images import ImageCache, as_images
from bovw.tuning.stages import Candidate, SharedFit, Stage

# A search keeps `groups` for its splitter, but cuts any other fit parameter to the fold.
GROUPS_FOR_STEPS = "groups_for_steps"


class StopSearch(BaseException):
    """Carries an error that would fail every candidate past the search's `error_score`."""


def plan(models: Sequence[Pipeline]) -> dict[int, Candidate]:
    """Each model's candidate under its position, in an order that keeps branches together."""
    paths = [(*map(_key, _transformers(model)), number) for number, model in enumerate(models)]
    extractors = list(map(_costly_extractors, models))
    following: dict[tuple, dict[Hashable, int]] = defaultdict(dict)
    for number, path in enumerate(paths):
        for depth, key in enumerate(path):
            following[path[:depth]].setdefault(key, number)

    def candidate(number: int) -> Candidate:
        path = paths[number]
        forks = [len(following[path[:depth]]) > 1 for depth in range(1, len(path))]
        return Candidate(list(path[:-1]), forks, extractors[number])

    def place(number: int) -> list[Any]:
        firsts = [following[paths[number][:depth]][key] for depth, key in enumerate(paths[number])]
        return [extractors[number], *firsts]

    return {number: candidate(number) for number in sorted(range(len(paths)), key=place)}


def _transformers(model: Pipeline) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in model.steps[:-1] if step not in (None, "passthrough")]


def _key(value: Any) -> str:
    try:
        return str(joblib.hash(value))
    except Exception:  # it holds a lambda, say
        return _digest(value).hex()


def _digest(value: Any) -> bytes:
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).digest()
    except Exception:  # what cannot be compared is never shared
        return os.urandom(32)


def reads_images(model: Any) -> bool:
    """Whether all that is handed `X` takes the stand-ins of an `ImageCache`."""
    return all(isinstance(reader, ImageTransformer) for reader in readers(model))


def _costly_extractors(model: Pipeline) -> str:
    found = readers(model) if reads_images(model) else []
    parts = [part for reader in found for part in (reader, *reader.get_params().values())]
    return _key([part for part in parts if isinstance(part, Extractor) and part.costly])


class SharedWork:
    """What the fits of one search share: stages within a fold, and the `images` across folds.

    What is kept of an image depends on that image alone, so nothing can leak between folds.
    """

    def __init__(
        self, images: Sequence[Any], max_bytes: int, n_folds: int, caption: str | None
    ) -> None:
        self.n_folds = n_folds
        self._images, self._max_bytes, self._caption = images, max_bytes, caption
        self._progress: Iterator[Any] = iter(())
        self._threads_only = ExitStack()
        self._positions = {_identity(image): position for position, image in enumerate(images)}
        self._stand_ins: dict[str, list[Any]] = {}
        self._folds: dict[bytes, tuple[list[Stage], threading.Lock]] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        """Make the search pick threads for its fits, since processes could share nothing."""
        self._threads_only.enter_context(joblib.parallel_config(backend="threading"))

    def __exit__(self, *exception: object) -> None:
        self._threads_only.close()

    @contextmanager
    def searching(self, n_candidates: int) -> Iterator[None]:
        """Surrounds the fits on the folds, but not the refit."""
        self._threads_only.close()  # the search has its pool, so steps get the user's back end
        n_fits = n_candidates * self.n_folds
        self._progress = track(range(n_fits), n_fits, self._caption)
        try:
            yield
            deque(self._progress, maxlen=0)
        finally:
            self._progress = iter(())
            self._folds.clear()

    def name(self, model: Pipeline, X: Any, *others: Any) -> bytes:
        """Bytes that are equal only for the same data, which for images need not be read."""
        if self._images and reads_images(model):
            X = [self._positions.get(_identity(image), [image]) for image in as_images(X)]
        return _digest((X, others))

    def cached(self, model: Pipeline, X: Any, candidate: Candidate | None) -> Any:
        """`X`, with stand-ins for the search's images. A new extractor gets the whole budget."""
        if not (self._images and reads_images(model) and runs_locally()):
            return X
        key = candidate.extractors if candidate else _costly_extractors(model)
        with self._lock:
            if key not in self._stand_ins:
                self._stand_ins = {key: ImageCache(self._max_bytes).wrap(self._images)}
            stand_ins = self._stand_ins[key]
        places = ((image, self._positions.get(_identity(image))) for image in as_images(X))
        return [image if place is None else stand_ins[place] for image, place in places]

    @contextmanager
    def turn(self, candidate: Candidate, fold: bytes) -> Iterator[SharedFit]:
        """Fit `candidate` on a fold that no other thread is working on."""
        branch, busy = self._folds.setdefault(fold, ([], threading.Lock()))
        try:
            with busy:
                yield SharedFit(candidate, branch, self._max_bytes / self.n_folds)
        except Exception as error:
            candidate.errors.append(str(error))
            raise
        finally:
            with self._lock:
                next(self._progress, None)


def _identity(image: Any) -> object:
    return image if isinstance(image, str | bytes | os.PathLike) else id(image)


@contextmanager
def _stopping_at_unreadable() -> Iterator[None]:
    try:
        yield
    except UnreadableImageError as error:
        raise StopSearch(error) from None


def _from_shared_rows(name: str) -> Any:
    """The pipeline's method `name`, which starts from rows that other candidates have made."""
    whole: Callable[..., Any] = getattr(Pipeline, name)

    @available_if(lambda self: hasattr(super(SharingPipeline, self), name))
    @wraps(whole)
    def method(self: "SharingPipeline", X: Any, *args: Any, **params: Any) -> Any:
        is_routed = params.keys() - {"sample_weight"}  # perhaps to a transformer
        if self.work is None or self._shared_fit is None or is_routed:
            return whole(self, X, *args, **params)
        with _stopping_at_unreadable():
            images = self.work.cached(self, X, self._candidate)
            rows = self._shared_fit.transform(images, self.work.name(self, X))
            return whole(Pipeline(self.steps[-1:]), rows, *args, **params)

    return method


class SharingPipeline(Pipeline):
    """A pipeline that takes its fitted transformers and their rows from `work` where it can.

    A scorer thus gets what `GridSearchCV` gives it: the whole pipeline, and the images themselves.
    A slice or a pickled copy shares nothing.
    """

    memory: Any
    work: SharedWork | None = None
    _candidate: Candidate | None = None  # there is none in the final refit
    _shared_fit: SharedFit | None = None

    predict = _from_shared_rows("predict")
    predict_proba = _from_shared_rows("predict_proba")
    predict_log_proba = _from_shared_rows("predict_log_proba")
    decision_function = _from_shared_rows("decision_function")
    score = _from_shared_rows("score")

    def set_params(self, candidate: Candidate | None = None, **params: Any) -> Self:
        self._candidate, self._shared_fit = candidate, None
        return super().set_params(**params)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        work, memory = self.work, self.memory
        groups = params.pop(GROUPS_FOR_STEPS, None)
        step_params = group_keywords(self, groups) | params
        if work is None or self._candidate is None:
            X = work.cached(self, X, None) if work and not memory else X  # which would hash them
            return super().fit(X, y, **step_params)
        fold = work.name(self, X, y, groups, params)
        with work.turn(self._candidate, fold) as shared_fit, _stopping_at_unreadable():
            self.memory = self._shared_fit = shared_fit
            try:
                return super().fit(work.cached(self, X, self._candidate), y, **step_params)
            finally:
                self.memory = memory

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        twin.work = self.work
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"work": None, "_candidate": None, "_shared_fit": None}
