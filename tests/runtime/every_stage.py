"""Small work for each stage that has kernels. As a script, it saves its answers to a file."""

import sys
from pathlib import Path

import numpy as np

import bovw
from bovw.features import Precomputed

KEPT = Path(__file__).parents[1] / "storage" / "kept" / "0.1.0"


def answers():
    rng = np.random.default_rng(0)
    images = list(rng.integers(0, 256, (2, 6, 6, 3), np.uint8).repeat(4, 1).repeat(4, 2))
    descriptors = list(rng.random((4, 20, 8), np.float32))
    found = {}
    for extractor in (bovw.DenseSIFT(), bovw.DensePatches()):
        found[repr(extractor)] = extractor.transform(images)[0].descriptors
    for encoder in (bovw.BagOfWords, bovw.VLAD, bovw.FisherVector):
        rows = encoder(Precomputed(), n_words=2).fit_transform(descriptors)
        found[encoder.__name__] = rows
    for metric in ("cosine", "l1", "chi2"):
        knn = bovw.KNN(2, metric=metric).fit(abs(rows), [0, 1, 0, 1])
        found[metric] = knn.kneighbors(abs(rows))[0]
    (matches,) = bovw.load(KEPT / "index.bovw").search([KEPT / "beetle_000.png"], k=1)
    return found | {"search": [match.score for match in matches]}


if __name__ == "__main__":
    np.savez(sys.argv[1], **answers())
