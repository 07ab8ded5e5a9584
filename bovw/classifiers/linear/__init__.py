"""The linear classifier and its solvers."""

from bovw.classifiers.linear.classifier import LinearClassifier

__all__ = ["LinearClassifier"]
