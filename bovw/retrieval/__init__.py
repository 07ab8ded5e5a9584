"""Finding the same object or place in a collection of images."""

from bovw.retrieval.index import ImageIndex
from bovw.retrieval.ranking import Match
from bovw.retrieval.updates import Changes

__all__ = ["Changes", "ImageIndex", "Match"]
