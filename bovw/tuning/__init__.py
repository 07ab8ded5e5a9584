"""Choosing parameters by cross-validation."""

from bovw.tuning.choices import built_in_choices
from bovw.tuning.search import PipelineSearchCV
from bovw.tuning.selection import Tuning, tune

__all__ = ["PipelineSearchCV", "Tuning", "built_in_choices", "tune"]
