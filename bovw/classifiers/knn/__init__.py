"""The k-nearest-neighbour classifier, with its distances, search and votes."""

from bovw.classifiers.knn.classifier import KNN

__all__ = ["KNN"]
