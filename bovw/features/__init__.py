"""From pixels to local features."""

from bovw.features.base import Extractor, ImageTransformer, LocalFeatures
from bovw.features.dense import DenseSIFT
from bovw.features.pixels import Pixels
from bovw.features.precomputed import Precomputed
from bovw.features.sift import SIFT

__all__ = [
    "SIFT",
    "DenseSIFT",
    "Extractor",
    "ImageTransformer",
    "LocalFeatures",
    "Pixels",
    "Precomputed",
]
