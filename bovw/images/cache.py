"""Reading an image once for several uses."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from math import inf
from typing import Any

from bovw.images.picture import Recipe, Rendering, Request, T, is_image, recall, render


class ImageCache:
    """Memory for the pixels and the costly features of images that are used more than once.

    Parameters
    ----------
    max_bytes : int
        What does not fit is computed again when it is needed.
    evict : bool
        Make room by dropping the oldest entries, which suits uses that follow each other closely.
        Otherwise the first entries stay, which suits repeated passes over all the images.

    Examples
    --------
    >>> import numpy as np
    >>> from bovw.images import load_picture
    >>> [image] = ImageCache(2**20).wrap([np.eye(64)])
    >>> load_picture(image, 32).pixels is load_picture(image, 32).pixels
    True
    """

    def __init__(self, max_bytes: float = inf, *, evict: bool = False) -> None:
        self._room, self._evict = max_bytes, evict
        self._oldest_first: deque[tuple[dict[Hashable, Any], Hashable, int]] = deque()
        self._lock = threading.Lock()

    def wrap(self, images: Iterable[Any]) -> list[Any]:
        """Stand-ins for `images`, which any estimator takes. Nothing is read yet."""
        return [CachedImage(image, self) if is_image(image) else image for image in images]

    def close(self) -> None:
        """Keep what is held, but take nothing more."""
        self._room, self._evict = 0, False

    def offer(self, entries: dict[Hashable, Any], key: Hashable, value: Any) -> None:
        """Put `value` among one image's `entries`, if there is room."""
        parts = value if isinstance(value, tuple) else [value]
        size = sum(getattr(part, "nbytes", 0) for part in parts)
        with self._lock:
            while size > self._room and self._oldest_first:
                holder, old_key, freed = self._oldest_first.popleft()
                holder.pop(old_key, None)
                self._room += freed
            if size <= self._room:
                entries[key] = value
                self._room -= size
                if self._evict:
                    self._oldest_first.append((entries, key, size))


class CachedImage(Recipe):
    """An image that keeps what is computed from it, as far as its `cache` has room."""

    def __init__(self, source: Any, cache: ImageCache) -> None:
        self.source, self._cache = source, cache
        self._entries: dict[Hashable, Any] = {}
        self._lock = threading.RLock()  # a second thread waits for the result of the first

    def render(self, request: Request) -> Rendering:
        if not request.keep:
            return render(self.source, request)
        return self._get(request, lambda: render(self.source, request))

    def recall(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self._get(key, lambda: recall(self.source, key, compute))

    def _get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if (value := self._entries.get(key)) is None:
                value = compute()
                self._cache.offer(self._entries, key, value)
            return value

    def __reduce__(self) -> tuple[Any, ...]:
        return _itself, (self.source,)  # another process is sent the path, not the pixels


def cached(image: Any) -> Any:
    """`image`, read only once at each size for as long as the result is held."""
    return ImageCache().wrap([image])[0]


def _itself(image: Any) -> Any:
    return image
