"""What keeps the memory of decoding bounded."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext

from bovw._errors import UnreadableImageError

MAX_PIXELS = 250_000_000
LARGE_PIXELS = 2**22  # a larger image is first reduced by a power of two
_SHARED_PIXELS = 64_000_000  # decoded at full size at once, over all threads


class _Locks:
    """Made anew after a fork: the threads that held them do not exist in the child."""

    def __init__(self) -> None:
        self.renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.renew)

    def renew(self) -> None:
        self.pillow_image = threading.Lock()
        self.turns = {n: threading.Semaphore(n) for n in (1, 2, 4, 8)}


locks = _Locks()


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImageError(
            f"{width}×{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels. "
            "Shrink it, or cut it into tiles."
        )


def turn_to_decode(width: int, height: int) -> AbstractContextManager[object]:
    """Admits fewer threads the larger the image, so that memory does not grow with the cores."""
    if width * height <= LARGE_PIXELS:
        return nullcontext()
    fitting = max(1, _SHARED_PIXELS // (width * height))
    return locks.turns[max(n for n in locks.turns if n <= fitting)]
