"""Whether a patch's place and direction matter, which `pyramid_levels="auto"` asks the data.

Scenes and objects have an up, and a spatial pyramid serves them. Parts, cells and aerial views have
none, and do better with one histogram that is the same under every mirror and turn.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from bovw._runtime.threads import map_images
from bovw.encoding.pilot import Pilot
from bovw.encoding.selection import Comparison, Revisions
from bovw.encoding.streaming import each_row
from bovw.features import Extractor
from bovw.features.grid import GridExtractor

if TYPE_CHECKING:
    from bovw.encoding.base import Encoder

UPRIGHT_LEVELS, TURNED_LEVELS = 3, 1

# Small vocabularies stand in for the real one. Without cells, a row needs more words.
_TRIAL = {"n_words": None, "vocabulary": None, "max_descriptors": 8000, "verbose": False}
_UPRIGHT_TRIAL = {"pyramid_levels": UPRIGHT_LEVELS, "max_words": 96}
_TURNED_TRIAL = {"pyramid_levels": 1, "max_words": 384, "mirror": True, "rotate": True}


def choose_levels(
    encoder: "Encoder", images: Sequence[Any], pilot: Pilot
) -> tuple[int, Revisions | None]:
    """Try both layouts on the `pilot`, and take the one with less error on held-out groups."""
    common = _TRIAL | {"extractor": encoder.resolved_extractor()}
    trials = [
        clone(encoder).set_params(**common, **_UPRIGHT_TRIAL),
        clone(encoder).set_params(**common, **_TURNED_TRIAL, align=True),
    ]
    sample = pilot.take(images)
    for trial in trials:
        trial._fit_vocabulary(sample)
    task = partial(each_row, [trial._row_maker() for trial in trials])
    encoded = map_images(task, sample, encoder.n_jobs)
    pilot.add([(_hellinger(row), cues) for row, cues in both] for both in encoded)
    if not pilot.comparison().is_possible:
        return UPRIGHT_LEVELS, None
    weights, revisions = pilot.choose(Comparison.choose_one)
    return (UPRIGHT_LEVELS, TURNED_LEVELS)[weights.argmax()], revisions


def can_turn(extractor: Extractor) -> bool:
    """Whether the extractor says how a mirror or a turn changes its descriptors."""
    return type(extractor).reorder is not Extractor.reorder


def denser(extractor: Extractor) -> Extractor:
    """A grid of half the step, since one histogram of the whole image gains from more patches."""
    if not isinstance(extractor, GridExtractor):
        return extractor
    return clone(extractor).set_params(step=max(1, extractor.step // 2))


def _hellinger(row: np.ndarray) -> np.ndarray:
    """Counts as `TfIdf` would damp and normalise them. Signed rows are normalised already."""
    return row if row.min() < 0 else np.sqrt(row / (row.sum() or 1))
