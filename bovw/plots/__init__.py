r"""Figures, and the HTML reports.

Labels are drawn as text, never as formulas, and long ones lose their middle. In a figure, a
character that no installed font has is spelled out, as in \u732b. A report uses the browser's
fonts, and has no scripts and no links to other files.
"""

from bovw.plots.audit import write_audit_report
from bovw.plots.classifiers import plot_decision_regions, plot_templates
from bovw.plots.explanation import plot_evidence, plot_explanation, plot_word_evidence
from bovw.plots.features import plot_histogram, plot_keypoints
from bovw.plots.matches import plot_matches
from bovw.plots.neighbors import plot_neighbors
from bovw.plots.report import write_report
from bovw.plots.robustness import plot_robustness
from bovw.plots.scores import plot_calibration, plot_confusion_matrix
from bovw.plots.tradeoffs import plot_errors, plot_misses
from bovw.plots.validation_curve import plot_validation_curve
from bovw.plots.words import plot_words

__all__ = [
    "plot_calibration",
    "plot_confusion_matrix",
    "plot_decision_regions",
    "plot_errors",
    "plot_evidence",
    "plot_explanation",
    "plot_histogram",
    "plot_keypoints",
    "plot_matches",
    "plot_misses",
    "plot_neighbors",
    "plot_robustness",
    "plot_templates",
    "plot_validation_curve",
    "plot_word_evidence",
    "plot_words",
    "write_audit_report",
    "write_report",
]
