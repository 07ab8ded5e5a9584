"""The cache under the names that the search still uses."""

from bovw.images.cache import CachedImage as Kept
from bovw.images.cache import ImageCache as Budget

__all__ = ["Budget", "Kept"]
