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
from bovw.encoding.streaming import Encoded
from bovw.features import Extractor
from bovw.features.grid import GridExtractor
from bovw.vocabulary import sample_descriptors

if TYPE_CHECKING:
    from bovw.encoding.base import Encoder

UPRIGHT_LEVELS, TURNED_LEVELS = 3, 1

# Small vocabularies stand in for the real one. Without cells, a row needs more words.
_TRIAL = {"n_words": None, "vocabulary": None, "verbose": False}
_UPRIGHT_TRIAL = {"pyramid_levels": UPRIGHT_LEVELS, "max_words": 128}
_TURNED_TRIAL = {"pyramid_levels": 1, "max_words": 384, "mirror": True, "rotate": True}
_SAMPLED_IMAGES, _SAMPLED_PATCHES = 40, 6000


def choose_levels(
    encoder: "Encoder", images: Sequence[Any], pilot: Pilot
) -> tuple[int, Revisions | None]:
    """Try both layouts on the `pilot`, and take the one with less error on held-out groups."""
    sample = pilot.take(images)
    trials = _fit_trials(encoder, sample)
    pilot.add(map_images(partial(_encode_both, trials), sample, encoder.n_jobs))
    if not pilot.comparison().is_possible:
        return UPRIGHT_LEVELS, None
    weights, revisions = pilot.choose(Comparison.choose_one)
    return (UPRIGHT_LEVELS, TURNED_LEVELS)[weights.argmax()], revisions


def _fit_trials(encoder: "Encoder", images: Sequence[Any]) -> list["Encoder"]:
    """A small copy of `encoder` for each layout, with words from the same few patches."""
    extractor, rng = encoder.resolved_extractor(), np.random.default_rng(0)
    few = [images[i] for i in rng.permutation(len(images))[:_SAMPLED_IMAGES]]
    patches = sample_descriptors(extractor, few, _SAMPLED_PATCHES, rng, encoder.n_jobs)
    common = _TRIAL | {"extractor": extractor, "max_descriptors": _SAMPLED_PATCHES}
    trials = [
        clone(encoder).set_params(**common, **_UPRIGHT_TRIAL),
        clone(encoder).set_params(**common, **_TURNED_TRIAL, align=True),
    ]
    for trial in trials:
        trial.vocabulary_ = trial._learner().learn([patches], encoder.random_state, encoder.n_jobs)
    return trials


def _encode_both(trials: Sequence["Encoder"], image: Any) -> list[Encoded]:
    features = trials[0].vocabulary_.extractor.describe(image)
    encoded = (trial._encode(features) for trial in trials)
    return [(_hellinger(row), cues) for row, cues in encoded]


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
