"""Repeat shots: which rows show one object, and so must be held out together."""

from bovw._groups.linking import find_groups, join_groups

__all__ = ["find_groups", "join_groups"]
