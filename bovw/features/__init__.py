"""From pixels to local features."""

from bovw.features.base import Extractor, ImageTransformer, LocalFeatures
from bovw.features.dense import DenseSIFT
from bovw.features.orb import ORB
from bovw.features.patches import DensePatches
from bovw.features.pixels import Pixels
from bovw.features.precomputed import Precomputed
from bovw.features.reader import ImageReader
from bovw.features.sift import SIFT

__all__ = [
    "ORB",
    "SIFT",
    "DensePatches",
    "DenseSIFT",
    "Extractor",
    "ImageReader",
    "ImageTransformer",
    "LocalFeatures",
    "Pixels",
    "Precomputed",
]
