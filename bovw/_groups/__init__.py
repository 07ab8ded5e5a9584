"""Repeat shots: which rows show one object, and so must be held out together."""

from bovw._groups.copies import find_copies, pair_copies
from bovw._groups.finding import RepeatWatch, find_groups, learn_groups
from bovw._groups.fingerprints import Fingerprints
from bovw._groups.linking import join_groups

__all__ = [
    "Fingerprints",
    "RepeatWatch",
    "find_copies",
    "find_groups",
    "join_groups",
    "learn_groups",
    "pair_copies",
]
