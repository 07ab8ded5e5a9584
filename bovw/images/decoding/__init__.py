"""From a path, a Pillow image or an array to a `Frame` of the values that it stores."""

from bovw.images.decoding.files import open_image

__all__ = ["open_image"]
