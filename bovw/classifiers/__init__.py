"""From rows to labels and probabilities."""

from bovw.classifiers.augmented import Augmented
from bovw.classifiers.held_out import HeldOut
from bovw.classifiers.knn import KNN
from bovw.classifiers.linear import LinearClassifier
from bovw.classifiers.naive_bayes import NaiveBayes
from bovw.classifiers.operating_point import OperatingPoint

__all__ = ["KNN", "Augmented", "HeldOut", "LinearClassifier", "NaiveBayes", "OperatingPoint"]
