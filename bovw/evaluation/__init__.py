"""Judging models: predictions, scores, splits and robustness."""

from bovw.evaluation.metrics import Evaluation, evaluate
from bovw.evaluation.predictions import Prediction, predict_each
from bovw.evaluation.splits import group_copies, split_images

__all__ = [
    "Evaluation",
    "Prediction",
    "evaluate",
    "group_copies",
    "predict_each",
    "split_images",
]
