"""`PipelineSearchCV` against `GridSearchCV`, with and without `Pipeline(memory=...)`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import bovw
from benchmarks.harness import table, timed

GRID = {
    "encode__n_words": [50, 100],
    "classify__metric": ["cosine", "l1", "chi2"],
    "classify__n_neighbors": [1, 3, 5, 7, 9],
}
FOLDS = 3
# Small, because plain GridSearchCV describes every image 90 times.
CLASSES, IMAGES_A_CLASS = 3, {"classic": 6, "dense": 24}


def measure(data: Path) -> str:
    """A Markdown table of the time that each search takes, refit included."""
    paths, labels = map(np.array, bovw.load_dataset(data / "scene15" / "train"))
    rows = []
    for preset, count in IMAGES_A_CLASS.items():
        by_class = [np.flatnonzero(labels == label) for label in np.unique(labels)[:CLASSES]]
        chosen = np.concatenate([members[:count] for members in by_class])
        rows.append(_row(preset, paths[chosen].tolist(), labels[chosen]))
    searches = ["`PipelineSearchCV`", "`GridSearchCV`", "with `Pipeline(memory=…)`"]
    return table(["Preset", "Images", *searches, "Same scores"], rows)


def _row(preset: str, paths: list[str], labels: np.ndarray) -> list[object]:
    model = bovw.make_model(preset, "knn")
    _time(bovw.PipelineSearchCV, model, paths, labels)  # compiles the kernels and reads the files
    ours, scores = _time(bovw.PipelineSearchCV, model, paths, labels)
    peers = [_time(GridSearchCV, model, paths, labels)]
    with TemporaryDirectory() as cache:
        peers.append(_time(GridSearchCV, model.set_params(memory=cache), paths, labels))
    times = [f"{seconds:.1f} s ({seconds / ours:.1f}×)" for seconds, _ in peers]
    same = "yes" if all(np.array_equal(scores, theirs) for _, theirs in peers) else "NO"
    return [f"`{preset}`", len(paths), f"{ours:.2f} s", *times, same]


def _time(kind: type, model: Any, paths: list[str], labels: np.ndarray) -> tuple[float, np.ndarray]:
    search = kind(model, GRID, cv=StratifiedKFold(FOLDS), error_score="raise")
    seconds, _ = timed(search.fit, paths, labels)
    return seconds, np.array([search.cv_results_[f"split{i}_test_score"] for i in range(FOLDS)])
