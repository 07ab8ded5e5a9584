from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_similarity

from bovw.retrieval import inverted
from bovw.retrieval.inverted import InvertedFile
from bovw.retrieval.signatures import Signature

WORDS = 40


def signatures(count, seed):
    rng = np.random.default_rng(seed)
    made = []
    for size in rng.integers(0, WORDS, count):
        words = np.sort(rng.choice(WORDS, size, replace=False)).astype(np.uint16)
        codes = np.packbits(rng.random((size, 128)) < 0.35, axis=1).view(np.uint64)
        made.append(Signature(words, rng.integers(1, 5, size, np.uint16), codes))
    return made


def built(images):
    return InvertedFile.empty(WORDS).changed(np.zeros(0, bool), images)


def brute_force(query, images, scoring):
    counts = np.array([np.bincount(s.words, s.counts, WORDS) for s in [query, *images]])
    idf = np.log((len(images) + 1) / np.maximum((counts[1:] > 0).sum(axis=0), 1))
    if scoring == "tfidf":
        return cosine_similarity(counts * idf)[0, 1:]

    def kernel(a, b):
        shared, *rows = np.intersect1d(a.words, b.words, return_indices=True)
        x, y = (
            np.unpackbits(s.codes[r].view(np.uint8), 1) * 2.0 - 1
            for s, r in zip((a, b), rows, strict=True)
        )
        return (idf[shared] * np.maximum((x * y).sum(axis=1) / 128, 0) ** 3).sum()

    return [kernel(query, s) / (np.sqrt(kernel(query, query) * kernel(s, s)) or 1) for s in images]


@pytest.mark.parametrize("scoring", ["asmk", "tfidf"])
@pytest.mark.parametrize("seed", range(5))
def test_scores_after_changes_equal_brute_force(scoring, seed, monkeypatch):
    monkeypatch.setattr(inverted, "_POSTINGS_PER_TASK", 100)
    query, *images = signatures(31, seed)
    kept = np.random.default_rng(seed).random(20) < 0.6
    first = built(images[:20])
    assert_allclose(
        first.scores(query, scoring), brute_force(query, images[:20], scoring), atol=1e-6
    )
    now = [images[i] for i in np.flatnonzero(kept)] + images[20:]
    changed = first.changed(kept, images[20:])
    assert_allclose(changed.scores(query, scoring), brute_force(query, now, scoring), atol=1e-6)
    assert_array_equal(changed.scores(query, scoring), built(now).scores(query, scoring, n_jobs=1))


def test_postings_that_would_be_read_out_of_bounds_are_refused():
    good = built(signatures(5, 0))
    for fault in ({"n_images": 2}, {"starts": good.starts * 2}, {"codes": good.codes[1:]}):
        with pytest.raises(ValueError, match="do not fit"):
            replace(good, **fault)
