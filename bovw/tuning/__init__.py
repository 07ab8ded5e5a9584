"""Choosing parameters by cross-validation."""

from bovw.tuning.search import PipelineSearchCV

__all__ = ["PipelineSearchCV"]
