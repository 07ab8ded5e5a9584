"""How work is spread over cores.

Each task is serial inside, BLAS and OpenCV included, and tasks are cut without regard to the
number of threads. That is what makes results identical at any thread count.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from itertools import chain
from time import perf_counter
from typing import TypeVar

import cv2
import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller lists the libraries)
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from bovw._progress import track

T = TypeVar("T")
R = TypeVar("R")

_BATCH_SECONDS = 0.02  # long enough to hide the hand-over, short enough to stop promptly
_LARGEST_BATCH = 32

_worker = threading.local()
_cpu_count = cache(joblib.cpu_count)
_libraries = cache(lambda api: ThreadpoolController().select(user_api=api))


class _SerialLibraries:
    """Holds BLAS and OpenCV at one thread. Both settings are process-wide, so users are counted."""

    def __init__(self) -> None:
        self._users = 0
        self._restore = ExitStack()
        self._new_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._restore.enter_context(_libraries("blas").limit(limits=1))
                if (threads := cv2.getNumThreads()) > 1:
                    cv2.setNumThreads(0)  # as serial as 1, which hangs in a forked child
                    self._restore.callback(cv2.setNumThreads, threads)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._restore.close()


serial_libraries = _SerialLibraries()


def openmp_threads(count: int) -> AbstractContextManager[object]:
    """Limit scikit-learn's OpenMP loops. The limit holds for the calling thread alone."""
    return _libraries("openmp").limit(limits=count)


def thread_count(n_jobs: int | None = None) -> int:
    """The threads to use: `n_jobs`, or by default every core that no outer loop has taken."""
    if getattr(_worker, "busy", False):
        return 1
    backend, configured = get_active_backend()
    if n_jobs is None and not backend.nesting_level:
        n_jobs = configured
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    share = os.environ.get("OMP_NUM_THREADS", "")  # an outer joblib loop sets it in its workers
    if share.isdecimal():
        cores = min(int(share), _cpu_count())
    else:
        cores = 1 if backend.nesting_level else _cpu_count()
    return max(1, cores + 1 + (n_jobs or -1))


def runs_locally() -> bool:
    """Whether per-image work stays in this process, as it does unless joblib is told otherwise."""
    return getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


def map_blocks(
    function: Callable[[slice], R], length: int, block: int, n_jobs: int | None = None
) -> list[R]:
    """Call `function` on each slice of `block` positions, on threads that share memory."""
    blocks = [slice(start, min(start + block, length)) for start in range(0, length, block)]
    threads = min(thread_count(n_jobs), len(blocks)) if len(blocks) > 1 else 1
    with serial_libraries:
        return list(_on_threads(function, blocks, threads))


def map_images(
    function: Callable[[T], R],
    images: Sequence[T],
    n_jobs: int | None = None,
    label: str | None = None,
) -> Iterator[R]:
    """Yield `function(image)` in order, with a bounded number of results waiting.

    The work runs on threads, or on the joblib back end that the user has chosen, so `function`
    must pickle and return its result. A `label` shows a progress bar.
    """
    if runs_locally():
        batches = _local_batches(function, images, thread_count(n_jobs))
    else:
        batches = _remote_batches(function, images, n_jobs)
    return track(chain.from_iterable(batches), len(images), label)


def _local_batches(
    function: Callable[[T], R], images: Sequence[T], threads: int
) -> Iterator[list[R]]:
    size = 1

    def batches() -> Iterator[Sequence[T]]:
        start = 0
        while start < len(images):
            stop = start + size
            yield images[start:stop]
            start = stop

    def run(batch: Sequence[T]) -> list[R]:
        nonlocal size
        began = perf_counter()
        results = [function(image) for image in batch]
        each = (perf_counter() - began) / len(batch) + 1e-9
        size = max(1, min(int(_BATCH_SECONDS / each), 2 * len(batch), _LARGEST_BATCH))
        return results

    with serial_libraries:
        yield from _on_threads(run, batches(), min(threads, len(images)))


def _remote_batches(
    function: Callable[[T], R], images: Sequence[T], n_jobs: int | None
) -> Iterator[list[R]]:
    workers = n_jobs or get_active_backend()[1] or -1
    yield from joblib.Parallel(workers, return_as="generator")(
        joblib.delayed(_run_batch)(function, images[start : start + _LARGEST_BATCH])
        for start in range(0, len(images), _LARGEST_BATCH)
    )


def _run_batch(function: Callable[[T], R], batch: Sequence[T]) -> list[R]:
    with serial_libraries, _as_worker():
        return [function(image) for image in batch]


def _on_threads(function: Callable[[T], R], tasks: Iterable[T], threads: int) -> Iterator[R]:
    def run(task: T) -> R:
        with _as_worker():
            return function(task)

    if threads <= 1:
        yield from map(run, tasks)
        return
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[R]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(run, task))
            if len(waiting) >= 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _as_worker() -> Iterator[None]:
    """Mark this thread as taken, so that the work inside a task starts no threads of its own."""
    was_busy, _worker.busy = getattr(_worker, "busy", False), True
    try:
        yield
    finally:
        _worker.busy = was_busy
