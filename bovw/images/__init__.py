"""From one image to its pixels."""

from bovw.images.geometry import Picture
from bovw.images.inputs import as_images, check_files, checked_images, content_hash, find_unreadable
from bovw.images.picture import Recipe, load_picture, read_image

__all__ = [
    "Picture",
    "Recipe",
    "as_images",
    "check_files",
    "checked_images",
    "content_hash",
    "find_unreadable",
    "load_picture",
    "read_image",
]
