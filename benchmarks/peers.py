"""The pipelines that users would otherwise write. Each takes files and returns test labels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
from joblib import cpu_count
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks import vlfeat

Paths = Sequence[str]


def on_all_cores(function: Callable, items: Sequence) -> list:
    """One item a thread, with the libraries' own threads off, which is the quickest way."""
    cv2.setNumThreads(0)
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        results = list(pool.map(function, items))
    cv2.setNumThreads(-1)
    return results


def _grey(path: str) -> np.ndarray:
    return cv2.imread(path, cv2.IMREAD_GRAYSCALE)


def _keypoint_sift(path: str) -> np.ndarray:
    descriptors = cv2.SIFT.create().detectAndCompute(_grey(path), None)[1]
    return np.empty((0, 128), np.float32) if descriptors is None else descriptors.reshape(-1, 128)


def tutorial(train: Paths, labels: Paths, test: Paths) -> np.ndarray:
    """OpenCV keypoints, 400 words, TF-IDF, and naive Bayes, which beats KNN on these rows."""
    described = on_all_cores(_keypoint_sift, [*train, *test])
    kmeans = MiniBatchKMeans(400, random_state=0).fit(np.vstack(described[: len(train)]))
    words = [kmeans.predict(each) if len(each) else [] for each in described]
    counts = np.array([np.bincount(np.array(each, int), minlength=400) for each in words])
    rows = TfidfTransformer().fit(counts[: len(train)]).transform(counts).toarray()
    return MultinomialNB().fit(rows[: len(train)], labels).predict(rows[len(train) :])


def _dense_root_sift(path: str, step: int, scales: Sequence[float]) -> list[np.ndarray]:
    grey = _grey(path)
    copies = (cv2.resize(grey, None, fx=s, fy=s, interpolation=cv2.INTER_AREA) for s in scales)
    parts = [vlfeat.dense_sift(copy, step) for copy in copies]
    descriptors, places = (np.vstack(part) for part in zip(*parts, strict=True))
    descriptors /= descriptors.sum(axis=1, keepdims=True) + 1e-9
    return [np.sqrt(descriptors, out=descriptors), places]


def _sample(describe: Callable, paths: Paths, each: int) -> list[np.ndarray]:
    def draw(index: int) -> list[np.ndarray]:
        arrays = describe(paths[index])
        chosen = np.random.default_rng(index).permutation(len(arrays[0]))[:each]
        return [array[chosen] for array in arrays]

    drawn = on_all_cores(draw, range(0, len(paths), max(1, len(paths) // 300)))
    return [np.vstack(part) for part in zip(*drawn, strict=True)]


def vlfeat_pyramid(train: Paths, labels: Paths, test: Paths) -> np.ndarray:
    """VLFeat dense RootSIFT, 400 words by faiss, a three-level pyramid, TF-IDF, cosine KNN."""
    import faiss

    describe = partial(_dense_root_sift, step=4, scales=(1, 0.5))
    kmeans = faiss.Kmeans(128, 400, niter=10, seed=0)
    kmeans.train(_sample(describe, train, 400)[0])
    centres, halves = kmeans.centroids.T, (kmeans.centroids**2).sum(axis=1) / 2

    def encode(path: str) -> np.ndarray:
        descriptors, places = describe(path)
        scores = descriptors @ centres
        words = np.subtract(scores, halves, out=scores).argmax(axis=1)
        cells = [(places * side).astype(int) @ (1, side) for side in (1, 2, 4)]
        counts = (np.bincount(c * 400 + words, minlength=400 * 4**i) for i, c in enumerate(cells))
        return np.sqrt(np.concatenate(list(counts), dtype=np.float32))

    counts = np.array(on_all_cores(encode, [*train, *test]))
    rows = counts * TfidfTransformer().fit(counts[: len(train)]).idf_.astype(np.float32)
    classifier = KNeighborsClassifier(metric="cosine").fit(rows[: len(train)], labels)
    return classifier.predict(rows[len(train) :])


def vlfeat_fisher(train: Paths, labels: Paths, test: Paths) -> np.ndarray:
    """VLFeat dense RootSIFT, PCA to 64 and position, its 64-mode Fisher vector, LinearSVC."""
    describe = partial(_dense_root_sift, step=8, scales=(1, 0.71, 0.5))
    descriptors, places = _sample(describe, train, 200)
    pca = PCA(64, random_state=0).fit(descriptors)

    def project(descriptors: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.hstack([(descriptors - pca.mean_) @ pca.components_.T, places - 0.5])

    vlfeat.use_threads(cpu_count())
    mixture = vlfeat.Mixture(project(descriptors, places), 64)
    vlfeat.use_threads(1)
    rows = on_all_cores(lambda p: mixture.fisher_vector(project(*describe(p))), [*train, *test])
    classifier = LinearSVC(random_state=0).fit(np.array(rows[: len(train)]), labels)
    return classifier.predict(np.array(rows[len(train) :]))
