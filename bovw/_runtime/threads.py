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
from functools import cache, partial
from itertools import chain, repeat
from numbers import Integral
from time import perf_counter
from typing import TypeVar

import cv2
import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller lists the libraries)
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from bovw._errors import BovwError
from bovw._runtime.progress import track
from bovw._runtime.remote import in_dask_task, map_batches

T = TypeVar("T")
R = TypeVar("R")

_BATCH_SECONDS = 0.02  # long enough to hide the hand-over, short enough to stop promptly
_LARGEST_BATCH = 32

_worker = threading.local()
_cpu_count = cache(joblib.cpu_count)
_libraries = cache(lambda api: ThreadpoolController().select(user_api=api))


def _set_blas_threads(counts: Iterable[int]) -> None:
    # While one thread holds a limit, threadpoolctl ignores the others, and the last of our users to
    # leave need not be the first who came. The end of an empty limit gives up that hold at once.
    with _libraries("none").limit():
        for blas, count in zip(_libraries("blas").lib_controllers, counts, strict=False):
            blas.set_num_threads(count)


class _SerialLibraries:
    """Holds BLAS and OpenCV at one thread. Both settings are process-wide, so users are counted."""

    def __init__(self) -> None:
        self._users = 0
        self._restore = ExitStack()
        self._new_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.RLock()  # the collector may end an abandoned generator in here

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                before = [blas.num_threads for blas in _libraries("blas").lib_controllers]
                self._restore.callback(_set_blas_threads, before)
                _set_blas_threads(repeat(1))
                if (threads := cv2.getNumThreads()) > 1:
                    cv2.setNumThreads(0)  # as serial as 1, which hangs in a forked child
                    self._restore.callback(cv2.setNumThreads, threads)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._restore.close()


serial_libraries = _SerialLibraries()


def serial_openmp() -> AbstractContextManager[object]:
    """Hold scikit-learn's OpenMP loops at one thread, for the calling thread alone."""
    return _libraries("openmp").limit(limits=1)


def thread_count(n_jobs: int | None = None) -> int:
    """The threads to use: `n_jobs`, or by default every core that no outer loop has taken."""
    _check_jobs(n_jobs)
    if getattr(_worker, "busy", False):
        return 1
    backend, configured = get_active_backend()
    if n_jobs is None and not backend.nesting_level:
        n_jobs = configured
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _free_cores(nested=bool(backend.nesting_level)) + 1 + (n_jobs or -1))


def _check_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise BovwError(f"n_jobs must be a number of threads, or None for all, not {n_jobs!r}.")


def _free_cores(nested: bool) -> int:
    # The threads of an outer loop all see the same environment, so it cannot give their share.
    if in_dask_task() or (nested and threading.current_thread() is not threading.main_thread()):
        return 1
    share = os.environ.get("OMP_NUM_THREADS", "")  # an outer joblib loop sets it in its workers
    if share.isdecimal():
        return min(int(share), _cpu_count())
    return 1 if nested else _cpu_count()


def runs_locally() -> bool:
    """Whether per-image work stays in this process, as it does unless joblib is told otherwise."""
    if getattr(_worker, "busy", False) or in_dask_task():  # it would wait for its own worker
        return True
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
    caption: str | None = None,
) -> Iterator[R]:
    """Yield `function(image)` in order, with a bounded number of results waiting.

    The work runs on threads, or on the joblib back end that the user has chosen, so `function`
    must pickle and return its result. A `caption` shows a progress bar.
    """
    threads = thread_count(n_jobs)
    if runs_locally() or not len(images):
        batches = _local_batches(function, images, threads)
    else:
        batches = map_batches(partial(_run_batch, function), images, n_jobs)
    return track(chain.from_iterable(batches), len(images), caption)


def _local_batches(
    function: Callable[[T], R], images: Sequence[T], threads: int
) -> Iterator[list[R]]:
    """Batches start at one image and grow while they are quick, which saves hand-overs."""
    size, stopped = 1, threading.Event()

    def batches() -> Iterator[Sequence[T]]:
        start = 0
        while start < len(images):
            first, start = start, start + size
            yield images[first:start]

    def run(batch: Sequence[T]) -> list[R]:
        nonlocal size
        began = perf_counter()
        results = [function(image) for image in batch if not stopped.is_set()]
        each = (perf_counter() - began) / len(batch) + 1e-9
        size = max(1, min(int(_BATCH_SECONDS / each), 2 * len(batch), _LARGEST_BATCH))
        return results

    with serial_libraries:
        yield from _on_threads(run, batches(), min(threads, len(images)), stopped.set)


def _run_batch(function: Callable[[T], R], batch: Sequence[T]) -> list[R]:
    with serial_libraries, _as_worker():
        return [function(image) for image in batch]


def _on_threads(
    function: Callable[[T], R],
    tasks: Iterable[T],
    threads: int,
    stop: Callable[[], None] = lambda: None,
) -> Iterator[R]:
    """Yield the results in order. `stop` tells running tasks that theirs are not wanted."""

    def run(task: T) -> R:
        with _as_worker():
            return function(task)

    if threads <= 1:
        yield from map(run, tasks)
        return
    # A BLAS that is built on OpenMP takes its limit thread by thread.
    pool = ThreadPoolExecutor(threads, initializer=_set_blas_threads, initargs=(repeat(1),))
    waiting: deque[Future[R]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(run, task))
            if len(waiting) >= 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        stop()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _as_worker() -> Iterator[None]:
    """Mark this thread as taken, so that the work inside a task starts no threads of its own."""
    was_busy, _worker.busy = getattr(_worker, "busy", False), True
    try:
        yield
    finally:
        _worker.busy = was_busy
