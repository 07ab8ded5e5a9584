"""Why a model gives an image a label."""

from bovw.explanation.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
