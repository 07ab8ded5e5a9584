"""What people and labelling tools call the columns of a label file.

Each tuple holds patterns in order of preference. They are compared without case, spaces or
punctuation.
"""

import re
from collections.abc import Sequence

PATH = (
    "(relative|full)?(image|img|photo)?(file)?paths?",
    "(image|img|photo)?file(name)?s?",
    "(image|img|photo)(name)?s?",
    "externalid|sourceref|image(gcs)?ur[il]",
)
ID = ("(image|img|photo|file)id", "id(code)?|name")
LABEL = (
    "labels?",
    "labelname|class(es|name|label)?|categor(y|ies|yname)",
    "target|choices?|radioanswername|classificationannotationdisplayname",
    "fileattributes",
)
SPLIT = ("(data(set)?)?split|subset|partition|is(train(ing)?|test|val(id(ation)?)?)",)


def named(columns: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """The places of the columns that match the first of the `patterns` that any column matches."""
    endings = list(map(_endings, columns))
    for pattern in patterns:
        matches = re.compile(pattern).fullmatch
        if found := [place for place, names in enumerate(endings) if any(map(matches, names))]:
            return found
    return []


def _endings(column: str) -> list[str]:
    """A nested field such as "data.image" goes by its whole name and by "image"."""
    parts = re.sub(r"[^\w.]|_", "", column).lower().split(".")
    return ["".join(parts[start:]) for start in range(len(parts))]
