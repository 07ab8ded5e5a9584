"""Image search beside the usual recipe: OpenCV RootSIFT, faiss k-means and TF-IDF.

The run needs about 10 GB of memory.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import faiss
import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from benchmarks.harness import table, timed
from benchmarks.peers import on_all_cores
from bovw import ImageIndex, read_image
from bovw.datasets import find_images
from bovw.retrieval.inverted import InvertedFile
from bovw.retrieval.layout import starts_of
from bovw.retrieval.ranking import best_of
from bovw.retrieval.signatures import KEYPOINT, Signature, encode_query, pack_patches

PEER_WORDS = 10_000
SYNTHETIC_IMAGES = 100_000
VARIANTS = {
    "bovw": {},
    "bovw, unverified": {"shortlist": 0},
    "bovw, TF-IDF, unverified": {"shortlist": 0, "scoring": "tfidf"},
}

Rankings = Sequence[Sequence[int]]


def root_sift(path: str, **settings: Any) -> np.ndarray:
    grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    found = cv2.SIFT.create(**settings).detectAndCompute(grey, None)[1]
    found = np.empty((0, 128), np.float32) if found is None else found.reshape(-1, 128)
    return np.sqrt(found / np.maximum(found.sum(axis=1, keepdims=True), 1), dtype=np.float32)


class Peer:
    def __init__(self, paths: list[str]) -> None:
        described = on_all_cores(root_sift, paths)
        self.kmeans = faiss.Kmeans(128, PEER_WORDS, seed=0, min_points_per_centroid=1)
        self.kmeans.train(np.concatenate(described))
        self.weights = TfidfTransformer()
        self.rows = self.weights.fit_transform(self._counts(described))

    def _counts(self, described: list[np.ndarray]) -> Any:
        words = self.kmeans.assign(np.concatenate(described))[1]
        images = np.repeat(np.arange(len(described)), list(map(len, described)))
        shape = len(described), PEER_WORDS
        return scipy.sparse.csr_array((np.ones(len(words)), (images, words)), shape)

    def rank(self, paths: list[str]) -> Rankings:
        queries = self.weights.transform(self._counts(on_all_cores(root_sift, paths)))
        return np.argsort(-(queries @ self.rows.T).toarray(), axis=1)[:, :4].tolist()


def build(paths: list[str]) -> ImageIndex:
    return ImageIndex().fit(paths, ids=range(len(paths)))


def rankings(index: ImageIndex, peer: Peer, queries: list[str]) -> dict[str, Rankings]:
    described, defaults = index.extractor_.transform(queries), index.get_params()
    ranked: dict[str, Rankings] = {}
    for name, settings in VARIANTS.items():
        results = index.set_params(**defaults | settings).search(described, k=4)
        ranked[name] = [[match.id for match in matches] for matches in results]
    return ranked | {"Peer": peer.rank(queries)}


def accuracy_rows(
    title: str, ranked: dict[str, Rankings], asked: list[str], held: list[str], top: int
) -> list[list[str]]:
    """`asked` and `held` name what each image shows. Settings were chosen on every third name."""
    tuning = np.isin(asked, sorted(set(asked))[::3])
    hits = [
        np.array(
            [
                [held[i] for i in row[:top]].count(name)
                for name, row in zip(asked, rows, strict=True)
            ]
        )
        for rows in ranked.values()
    ]
    style = ".1%" if top == 1 else ".2f"
    return [
        [f"{title}, all {len(asked)} queries", *(format(h.mean(), style) for h in hits)],
        [
            f"… the {sum(~tuning)} not used for settings",
            *(format(h[~tuning].mean(), style) for h in hits),
        ],
    ]


def synthetic_postings(real: InvertedFile, n_images: int) -> InvertedFile:
    """Each word is in the same share of the images as in `real`. Codes are random."""
    rng = np.random.default_rng(0)
    lengths = rng.binomial(n_images, np.diff(real.starts) / real.n_images)
    images = np.concatenate(
        [np.sort(rng.choice(n_images, n, False, shuffle=False).astype(np.uint32)) for n in lengths]
    )
    codes = rng.integers(2**64, size=(len(images), 2), dtype=np.uint64)
    counts = np.resize(real.counts, len(images))
    return InvertedFile(n_images, starts_of(lengths), images, counts, codes)


def brute_force(postings: InvertedFile) -> dict[str, Callable[[Signature], Any]]:
    lengths = np.diff(postings.starts)
    idf = np.log((postings.n_images + 1) / np.maximum(lengths, 1)).astype(np.float32)
    weights = postings.counts * np.repeat(idf, lengths)
    parts = weights, postings.images.view(np.int32), postings.starts.astype(np.int32)
    rows = scipy.sparse.csc_array(parts, (postings.n_images, postings.n_words)).tocsr()
    rows = normalize(rows, copy=False)
    knn = NearestNeighbors(n_neighbors=10, metric="cosine", algorithm="brute").fit(rows)

    def row(query: Signature) -> np.ndarray:
        return np.bincount(query.words, query.counts, len(idf)).astype(np.float32) * idf

    return {
        "scikit-learn's brute-force cosine KNN": lambda query: knn.kneighbors(
            scipy.sparse.csr_array(row(query)[None])
        )[1][0],
        "SciPy's product with rows normalised beforehand": lambda query: best_of(
            rows @ row(query), 10
        ),
    }


def scoring_table(index: ImageIndex, paths: list[str]) -> str:
    real = index.contents_
    postings = synthetic_postings(real.postings, SYNTHETIC_IMAGES)
    described = index.extractor_.transform(paths)
    queries = [encode_query(real.quantiser, pack_patches(f)).signature for f in described]
    methods = {
        "bovw, match kernel": lambda query: best_of(postings.scores(query, "asmk"), 10),
        "bovw, TF-IDF": lambda query: best_of(postings.scores(query, "tfidf"), 10),
    } | brute_force(postings)
    firsts = [int(method(queries[0])[0]) for method in methods.values()]  # also warms up
    assert len(set(firsts[1:])) == 1, "The three cosine searches must agree."
    seconds = {name: median(timed(f, q)[0] for q in queries) for name, f in methods.items()}
    ours = seconds["bovw, match kernel"]
    rows = [[name, f"{1000 * s:.1f}", f"{s / ours:.2f}×"] for name, s in seconds.items()]
    scoring = (
        postings.images.nbytes + postings.counts.nbytes + postings.codes.nbytes
    ) / postings.n_images
    verifying = len(real.keypoints.rows) * KEYPOINT.itemsize / len(real.entries)
    return (
        table([f"Scoring {SYNTHETIC_IMAGES:,} images", "ms a query", "Time over bovw's"], rows)
        + f"\n\nThe postings are synthetic, with the frequencies of the {postings.n_words:,} words "
        f"of {len(real.entries)} real photos; times are medians of {len(queries)} real queries. "
        f"An image takes {scoring:,.0f} bytes for scoring and {verifying:,.0f} for verification."
    )


def building_table(index: ImageIndex, paths: list[str], ours: float, peer: float) -> str:
    sift = index.extractor_
    alike = partial(
        root_sift, nfeatures=sift.max_features, contrastThreshold=sift.contrast_threshold
    )
    seconds = {
        f"bovw, {index.n_words_:,} words": ours,
        "OpenCV's SIFT alone, at its defaults": timed(on_all_cores, root_sift, paths)[0],
        "OpenCV's SIFT alone, at the index's settings": timed(on_all_cores, alike, paths)[0],
        f"Peer, {PEER_WORDS:,} words": peer,
    }
    rows = [[name, f"{s:.1f}", f"{ours / s:.2f}×"] for name, s in seconds.items()]
    return table([f"Indexing {len(paths)} photos", "Seconds", "bovw's time over this"], rows)


def stamped(path: str) -> np.ndarray:
    pixels = read_image(path)
    corner = pixels.shape[1] - 215, pixels.shape[0] - 14
    return cv2.putText(pixels, "2021/07/14 09:32", corner, 0, 0.7, (255,) * 3, 2, cv2.LINE_AA)


def overlay_table(references: list[str], queries: list[str], strangers: list[str]) -> str:
    rows = []
    for name, read in {"None": read_image, "A date stamp on every photo": stamped}.items():
        index = ImageIndex().fit(list(map(read, references)))
        true, false = (index.search(list(map(read, paths)), k=1) for paths in (queries, strangers))
        found = sum(best.id == number for number, [best] in enumerate(true))
        verified = sum(best.verified for [best] in false)
        rows.append([name, f"{found} of {len(true)}", f"{verified} of {len(false)}"])
    return table(["Overlay", "Buildings found first", "Flowers verified as a building"], rows)


def measure(data: Path) -> str:
    """The tables of accuracy, overlays, building time and scoring time, in Markdown."""
    objects = find_images(data / "ukbench300")
    references = find_images(data / "smvs_landmarks" / "reference")
    queries = find_images(data / "smvs_landmarks" / "query")
    flowers = find_images(data / "flowers17" / "test")[::17]

    ranked = rankings(build(references), Peer(references), queries)  # compiles before any timing
    asked, held = ([Path(path).stem for path in paths] for paths in (queries, references))
    accuracy = accuracy_rows("SMVS landmarks, top-1", ranked, asked, held, 1)

    (seconds, index), (peer_seconds, peer) = timed(build, objects), timed(Peer, objects)
    groups = [Path(path).parent.name for path in objects]
    accuracy += accuracy_rows("UKBench, of 4", rankings(index, peer, objects), groups, groups, 4)

    return "\n\n".join(
        [
            table(["Accuracy", *ranked], accuracy),
            overlay_table(references[:20], queries[:20], flowers),
            building_table(index, objects, seconds, peer_seconds),
            scoring_table(build(objects + references + queries), objects[:: len(objects) // 7 + 1]),
        ]
    )
