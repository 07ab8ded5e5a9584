"""Figures, and the HTML report."""

from bovw.plots.validation_curve import plot_validation_curve
from bovw.plots.words import plot_words

__all__ = ["plot_validation_curve", "plot_words"]
