"""What keeps the memory of decoding bounded."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from bovw._errors import UnreadableImageError
from bovw.images.frame import MAX_CHANNELS

MAX_PIXELS = 250_000_000
MAX_SAMPLES = 3 * MAX_PIXELS  # pixels times channels
LARGE_PIXELS = 2**22  # a larger image is first reduced by a power of two
_SHARED_BYTES = 256_000_000  # decoded at full size at once, over all threads

T = TypeVar("T")


class _Locks:
    """Made anew after a fork: the threads that held them do not exist in the child."""

    def __init__(self) -> None:
        self.renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.renew)

    def renew(self) -> None:
        self.pillow_image = threading.Lock()
        self.pools = {n: ThreadPoolExecutor(n) for n in (1, 2, 4, 8)}  # by their number of threads


locks = _Locks()


def check_size(width: int, height: int, channels: int = 1) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImageError(
            f"{width}×{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels. "
            "Shrink it, or cut it into tiles."
        )
    if channels > MAX_CHANNELS:
        raise UnreadableImageError(
            f"it has {channels} channels, and the limit is {MAX_CHANNELS}. Save those to use."
        )
    if width * height * channels > MAX_SAMPLES:
        raise UnreadableImageError(
            f"{width}×{height} pixels in {channels} channels is over the limit of "
            f"{MAX_SAMPLES // 10**6} million values. Shrink it, or cut it into tiles."
        )


def within_memory_budget(n_bytes: int, decode: Callable[[], T]) -> T:
    """Run `decode` on fewer threads the larger the image, so that memory does not grow with cores.

    A semaphore would not do, since the C library keeps freed memory for each thread that used it.
    """
    if n_bytes <= 4 * LARGE_PIXELS:
        return decode()
    main = threading.main_thread()
    # Ctrl-C would close the main thread's file under the decoder. Pools end with that thread.
    if threading.current_thread() is main or not main.is_alive():
        return decode()
    affordable = max(1, _SHARED_BYTES // n_bytes)
    threads = max(n for n in locks.pools if n <= affordable)
    return locks.pools[threads].submit(decode).result()
