"""Copies and repeat shots among images, with no model at hand.

`find_groups` proposes them, from rows that mirroring and turning leave alone. Since the pictures
are there, each proposal is then checked by laying one over the other.
"""

from bovw.evaluation.repeats.confirming import group_copies
from bovw.evaluation.repeats.conflicts import conflict_warning

__all__ = ["conflict_warning", "group_copies"]
