"""From rows to labels and probabilities."""

from bovw.classifiers.augmented import Augmented
from bovw.classifiers.knn import KNN
from bovw.classifiers.linear import LinearClassifier
from bovw.classifiers.naive_bayes import NaiveBayes

__all__ = ["KNN", "Augmented", "LinearClassifier", "NaiveBayes"]
