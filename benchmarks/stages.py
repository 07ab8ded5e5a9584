"""Each stage beside the quickest library that does the same work."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import faiss
import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks import vlfeat
from benchmarks.harness import best_time, duration, table
from bovw import KNN, BagOfWords, DenseSIFT, TfIdf, load_dataset
from bovw.vocabulary import learn_centres, nearest_centres, sample_descriptors

Row = tuple[str, str, float, float]


def measure(data: Path) -> str:
    paths, labels = load_dataset(data / "scene15" / "train")
    test = load_dataset(data / "scene15" / "test")[0]
    rows = [*_dense_sift(paths), *_words(paths), *_neighbours(paths, labels, test)]
    return table(
        ["Work", "Peer", "Its time", "bovw", "Ratio"],
        ([*names, duration(a), duration(b), f"{a / b:.1f}×"] for *names, a, b in rows),
    )


def _dense_sift(paths: list[str]) -> Iterator[Row]:
    images = [cv2.resize(cv2.imread(path, 0), (256, 256)) for path in paths[::15]]

    def each(describe):
        return best_time(lambda: [len(describe(image)) for image in images]) / len(images)

    theirs = each(partial(vlfeat.dense_sift, step=4))
    ours = each(DenseSIFT(16, 4, [1], root=False, damping=0).extract)
    yield "Dense SIFT: 256 × 256, step 4, one core", "VLFeat, fast mode", theirs, ours


def _words(paths: list[str]) -> Iterator[Row]:
    points = sample_descriptors(DenseSIFT(), paths, 200_000, np.random.default_rng(0)).descriptors
    peer = faiss.Kmeans(128, 1024, niter=10, seed=0)
    learn = partial(learn_centres, points, 1024, "minibatch", 0)
    theirs, ours = best_time(lambda: peer.train(points), 1), best_time(learn, 1)
    centres = learn()
    excess = _inertia(points, centres) / _inertia(points, peer.centroids) - 1
    work = f"1,024 words from 200,000 descriptors (our inertia {excess:+.1%})"
    yield work, "faiss, 10 iterations", theirs, ours

    scores = np.empty((len(points), len(centres)), np.float32)
    theirs = best_time(lambda: np.matmul(points, centres.T, out=scores))
    ours = best_time(lambda: nearest_centres(points, centres))
    yield "Assigning those descriptors", "the bare matrix product", theirs, ours


def _inertia(points: np.ndarray, centres: np.ndarray) -> float:
    return float(faiss.knn(points, centres, 1)[0].sum(dtype=float))


def _neighbours(train: list[str], labels: list[str], test: list[str]) -> Iterator[Row]:
    encoder = BagOfWords(DenseSIFT(step=8), 400, 32, pyramid_levels=3).fit(train)
    rows = TfIdf(norm="l2").fit_transform(encoder.transform([*train, *test]))
    rows, queries = rows[: len(train)], rows[len(train) :]
    kinds = {"l1": faiss.METRIC_L1, "l2": faiss.METRIC_L2, "cosine": faiss.METRIC_INNER_PRODUCT}
    for metric, kind in kinds.items():
        peers = {"faiss": partial(faiss.knn, queries, rows, 10, kind)}
        if metric != "l1":  # there, scikit-learn is several times slower than faiss
            search = NearestNeighbors(n_neighbors=10, metric=metric).fit(rows)
            peers["scikit-learn"] = partial(search.kneighbors, queries)
        theirs, name = min((best_time(work, 2), name) for name, work in peers.items())
        ours = best_time(partial(KNN(10, metric).fit(rows, labels).kneighbors, queries), 2)
        work = f"KNN, {metric}: {len(queries):,} queries, {len(rows):,} rows of {rows.shape[1]:,}"
        yield work, name, theirs, ours
