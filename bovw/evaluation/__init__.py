"""Judging models: scores, searches, robustness and explanations."""

from bovw.evaluation.metrics import Evaluation, evaluate
from bovw.evaluation.predictions import Prediction, predict_each
from bovw.evaluation.search import PipelineSearchCV
from bovw.evaluation.splits import group_copies, split_images

__all__ = [
    "Evaluation",
    "PipelineSearchCV",
    "Prediction",
    "evaluate",
    "group_copies",
    "predict_each",
    "split_images",
]
