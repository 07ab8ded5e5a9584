"""One contender on one data set, from files to labels, in a process of its own."""

from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.harness import in_new_process, timed
from bovw import load_dataset, make_model

PEERS = {
    "OpenCV SIFT alone": "benchmarks.peers:sift_alone",
    "Tutorial recipe, KNN": "benchmarks.peers:tutorial",
    "Tutorial recipe, naive Bayes": "benchmarks.peers:tutorial_bayes",
    "VLFeat pyramid": "benchmarks.peers:vlfeat_pyramid",
    "VLFeat Fisher vector": "benchmarks.peers:vlfeat_fisher",
    "ResNet-18, pretrained": "benchmarks.network:resnet18",
}
NETWORK = ["ResNet-18, pretrained"] if find_spec("torch") else []


class Result(NamedTuple):
    seconds: float
    accuracy: float | None = None
    calibration_error: float | None = None
    auroc: float | None = None
    gigabytes: float = 0.0


@cache
def run(name: str, folder: Path) -> Result:
    """`name` is one of PEERS, or a preset with perhaps a classifier, as in "dense nb"."""
    result, gigabytes = in_new_process(_run, name, folder)
    print(f"{folder.name}: {name}: {result.seconds:.1f} s, {result.accuracy}", flush=True)
    return result._replace(gigabytes=gigabytes)


def title(name: str) -> str:
    return name if name in PEERS else ", ".join(f"`{word}`" for word in name.split())


def _run(name: str, folder: Path) -> Result:
    (train, labels), (test, truth) = (load_dataset(folder / part) for part in ("train", "test"))
    contender = resolve_name(PEERS[name]) if name in PEERS else partial(_ours, name)
    few = slice(None, None, len(train) // 40)
    contender(train[few], labels[few], test[:4])  # imports, loads kernels and weights
    runs = [timed(contender, train, labels, test) for _ in range(2)]
    seconds, answers = min(runs, key=lambda run: run[0])
    if answers is None:
        return Result(seconds)
    if name in PEERS:
        return Result(seconds, balanced_accuracy_score(truth, answers))
    predicted, confidence = answers
    right, bins = predicted == np.array(truth), np.minimum(10 * confidence, 9).astype(int)
    error = np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
    accuracy = balanced_accuracy_score(truth, predicted)
    return Result(seconds, accuracy, error, roc_auc_score(right, confidence))


def _ours(name: str, train: list[str], labels: list[str], test: list[str]) -> tuple:
    model = make_model(*name.split()).fit(train, labels)
    probabilities = model.predict_proba(test)
    return model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
