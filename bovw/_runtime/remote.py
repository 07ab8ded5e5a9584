"""Per-image work in other processes: on Dask, or on any other joblib back end.

The function, which holds the fitted model, is pickled once and named by its hash. A worker unpacks
it once and keeps it, where joblib alone would unpack it for every batch.

A plain `joblib.Parallel` over batches takes the same processor time on loky, and 1.1 to 1.3 times
as much on Dask, for a model of under a megabyte. So this module is not here for speed, but for what
that loop cannot do: bound the results that wait on the client, and outlive a Dask worker.

Dask's scheduler imports this module too, so it stays light.
"""

import hashlib
import io
import os
import pickle
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle
import joblib
import numpy as np
from joblib.parallel import get_active_backend
from PIL import Image, ImageFile

from bovw._errors import BovwError
from bovw._runtime.folder import relative_to

_LARGEST_BATCH = 32
_BATCH_BYTES = 2**22  # images that are passed as pixels travel in smaller batches
_BATCHES_PER_WORKER = 4  # sent and not yet consumed, which bounds the client's memory
_KEPT_FUNCTIONS = 4

_on_cluster: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()  # by back end
_unpacked: dict[str, Callable[[Any], Any]] = {}
_unpacking = threading.Lock()


class _Job(NamedTuple):
    name: str  # of the function
    folder: str  # where the client's relative paths start


def in_dask_task() -> bool:
    try:
        sys.modules["distributed"].get_worker()
    except (KeyError, AttributeError, ValueError):  # not imported, being imported, or no worker
        return False
    return True


def map_batches(
    function: Callable[[Sequence[Any]], Any], images: Sequence[Any], n_jobs: int | None
) -> Iterator[Any]:
    """Yield `function(batch)` for consecutive batches of `images`, from joblib's back end."""
    backend, configured = get_active_backend()
    packed = _pack(function)
    job = _Job(hashlib.sha256(packed).hexdigest(), str(Path.cwd()))
    if hasattr(backend, "client"):
        answers = _on_dask(backend, job, packed, images)
    else:
        answers = _on_joblib(n_jobs or configured or -1, job, packed, images)
    return map(_result, answers)


def _pack(value: object) -> bytes:
    """Classes from a script or a notebook go by value. Dask does not look inside bytes."""
    _Pickler(packed := io.BytesIO()).dump(value)
    return packed.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Sends a Pillow image that was only opened as its file. Pillow would decode it, for good."""

    def reducer_override(self, value: Any) -> Any:
        if _is_only_opened(value):
            return _reopen, (Path(os.fsdecode(value.filename)).read_bytes(), value.filename)
        return super().reducer_override(value)


def _is_only_opened(image: Any) -> bool:
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or image.tell():
        return False
    is_draft = image.format in ("JPEG", "MPO") and image.decoderconfig
    return not is_draft and Path(os.fsdecode(image.filename)).is_file()


def _reopen(data: bytes, filename: str) -> Any:
    image = Image.open(io.BytesIO(data))
    image.filename = filename
    return image


def _result(answer: bytes) -> Any:
    if isinstance(result := pickle.loads(answer), BovwError):
        raise result
    return result


def _batches(images: Sequence[Any], workers: int) -> Iterator[bytes]:
    largest = min(_LARGEST_BATCH, -(-len(images) // (_BATCHES_PER_WORKER * workers)))
    start, size = 0, 1
    while start < len(images):
        yield (batch := _pack(images[start : start + size]))
        start += size
        size = max(1, min(size * _BATCH_BYTES // len(batch), largest))


def _on_joblib(n_jobs: int, job: _Job, packed: bytes, images: Sequence[Any]) -> Iterator[bytes]:
    """Work in rounds, since joblib's own generator piles up results for a slow consumer."""
    workers = joblib.effective_n_jobs(n_jobs)
    shared = np.frombuffer(packed, np.uint8)  # joblib hands over a large array as one mapped file
    tasks = (joblib.delayed(_work)(job, shared, batch) for batch in _batches(images, workers))
    with joblib.Parallel(n_jobs, batch_size=1) as parallel:
        while some := list(islice(tasks, 2 * _BATCHES_PER_WORKER * workers)):
            yield from parallel(some)


def _on_dask(backend: Any, job: _Job, packed: bytes, images: Sequence[Any]) -> Iterator[bytes]:
    """Use the back end's client itself: what joblib scatters is lost if its worker dies."""
    waiting: deque[Any] = deque()
    with _cluster_faults(backend.client):
        workers = max(1, backend.effective_n_jobs(-1))
        submit = partial(_submit, backend)
        function = _recall(
            _on_cluster.setdefault(backend, {}),
            job.name,
            # As a task, it stays with the scheduler, which can give it to a new worker.
            lambda: submit(bytes, packed),
        )
        try:
            for batch in _batches(images, workers):
                waiting.append(submit(partial(_work, job), function, batch))
                if len(waiting) >= _BATCHES_PER_WORKER * workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            waiting.clear()  # cancels them, even while a traceback keeps this frame


def _submit(backend: Any, *call: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return backend.client.submit(*call, **backend.submit_kwargs | {"pure": False})


@contextmanager
def _cluster_faults(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise ChildProcessError(
            "Several Dask workers died in turn on the same images. See their logs: they may need "
            "more memory, or fewer threads."
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise ConnectionError(
            "The Dask scheduler has gone, or has cancelled the work. Check it and start again."
        ) from error


def _recall(recent: dict[str, Any], name: str, make: Callable[[], Any]) -> Any:
    """`recent[name]`, made if need be. Only the last few that were asked for are kept."""
    value = recent[name] = recent.pop(name) if name in recent else make()
    for old in list(recent)[:-_KEPT_FUNCTIONS]:
        recent.pop(old, None)
    return value


def _work(job: _Job, packed: Any, batch: bytes) -> bytes:
    with _unpacking:
        function = _recall(_unpacked, job.name, lambda: pickle.loads(packed))
    with relative_to(job.folder):
        try:
            return _pack(function(pickle.loads(batch)))
        except BovwError as error:  # no fault of the worker's, so nothing for its log
            return _pack(error)
