"""From one image to its pixels."""

from bovw.images.cache import ImageCache, cached
from bovw.images.geometry import Picture
from bovw.images.inputs import as_images, check_files, checked_images, content_hash, find_unreadable
from bovw.images.intensity import Intensity
from bovw.images.learning import learn_intensity
from bovw.images.picture import Displayed, Recipe, load_picture, original, read_image

__all__ = [
    "Displayed",
    "ImageCache",
    "Intensity",
    "Picture",
    "Recipe",
    "as_images",
    "cached",
    "check_files",
    "checked_images",
    "content_hash",
    "find_unreadable",
    "learn_intensity",
    "load_picture",
    "original",
    "read_image",
]
