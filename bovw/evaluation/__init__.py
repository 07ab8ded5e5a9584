"""Judging models: scores, searches, robustness and explanations."""

from bovw.evaluation.metrics import Evaluation, evaluate
from bovw.evaluation.predictions import Prediction, predict_each

__all__ = ["Evaluation", "Prediction", "evaluate", "predict_each"]
