"""Judging models: predictions, scores, splits and robustness."""

from bovw.evaluation.auditing import Audit, audit
from bovw.evaluation.held_out import evaluate_held_out
from bovw.evaluation.metrics import Evaluation
from bovw.evaluation.predictions import Prediction, predict, predict_each
from bovw.evaluation.repeats import conflict_warning, group_copies
from bovw.evaluation.scoring import evaluate
from bovw.evaluation.splits import split_images

__all__ = [
    "Audit",
    "Evaluation",
    "Prediction",
    "audit",
    "conflict_warning",
    "evaluate",
    "evaluate_held_out",
    "group_copies",
    "predict",
    "predict_each",
    "split_images",
]
