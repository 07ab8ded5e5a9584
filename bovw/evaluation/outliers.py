"""How unlike the rest of its own set each image is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bovw._runtime.progress import track
from bovw.evaluation.repeats.likeness import BATCH, SAMPLE, make_encoder
from bovw.images import Displayed

_FEWEST_IMAGES = 8  # among fewer, there is no usual look
_TRIMMED = 0.05


def outlier_scores(images: Sequence[Any], caption: str | None = None) -> np.ndarray:
    """The novelty of each image, which is above 1 for an outlier.

    An outlier among the images that define the usual look would hide itself and its like. So the
    look is learned a second time, without the strangest.
    """
    if len(images) < _FEWEST_IMAGES:
        return np.zeros(len(images))
    shown, encoder = [Displayed(image) for image in images], make_encoder()
    sample = [shown[n] for n in np.random.default_rng(0).permutation(len(shown))[:SAMPLE]]
    encoder.fit_transform(sample)
    usual = np.argsort(_novelty(encoder, sample, None))[: int((1 - _TRIMMED) * len(sample))]
    encoder.fit_transform([sample[n] for n in usual])
    return _novelty(encoder, shown, caption)


def _novelty(encoder: Any, images: Sequence[Any], caption: str | None) -> np.ndarray:
    if encoder.novelty_ is None:
        return np.zeros(len(images))
    batches = (images[start : start + BATCH] for start in range(0, len(images), BATCH))
    scores = (one for batch in batches for one in encoder.transform(batch, return_novelty=True)[1])
    return np.fromiter(track(scores, len(images), caption), float)
