"""Why a model gives an image a label."""

from bovw.explanation.explanation import explain
from bovw.explanation.result import Explanation

__all__ = ["Explanation", "explain"]
