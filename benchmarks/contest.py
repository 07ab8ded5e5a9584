"""One contender on one data set, from files to labels.

A contender is one of PEERS or NETWORKS, or a preset with perhaps a classifier, as in "dense nb".
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.harness import in_new_process, kept, timed
from bovw import load_dataset, make_model

PEERS = {
    "Tutorial recipe": "benchmarks.peers:tutorial",
    "VLFeat pyramid": "benchmarks.peers:vlfeat_pyramid",
    "VLFeat Fisher vector": "benchmarks.peers:vlfeat_fisher",
}
RESNET, DINO = "ResNet-18, int8", "DINOv2-small"
NETWORKS = {RESNET: "resnet18", DINO: "dinov2"} if find_spec("openvino") else {}


class Result(NamedTuple):
    seconds: float
    accuracy: float | None
    calibration_error: float | None = None
    auroc: float | None = None
    gigabytes: float = 0.0


def is_ours(name: str) -> bool:
    return name not in PEERS | NETWORKS


def title(name: str) -> str:
    return ", ".join(f"`{word}`" for word in name.split()) if is_ours(name) else name


def race(name: str, folder: Path, every: int = 1) -> Result:
    """Time the contender in a process of its own, on one image in `every`."""
    return kept(_race, name, folder, every, uses_bovw=is_ours(name))


def accuracy(name: str, folder: Path) -> float:
    """The mean per-class accuracy alone, for which the machine need not be quiet."""
    return kept(_accuracy, name, folder, uses_bovw=is_ours(name))


def accuracy_if_quick(name: str, folder: Path) -> float | None:
    """DINOv2 takes minutes over thousands of photos, so its features must have been kept before."""
    if name == DINO and not resolve_name("benchmarks.networks:has_seen")(NETWORKS[name], folder):
        return None
    return accuracy(name, folder)


def _race(name: str, folder: Path, every: int) -> Result:
    if name in NETWORKS:
        resolve_name("benchmarks.networks:prepare")(NETWORKS[name], folder.parent)
    result, gigabytes = in_new_process(_warm_up_and_run, name, folder, every)
    return result._replace(gigabytes=gigabytes)


def _warm_up_and_run(name: str, folder: Path, every: int) -> Result:
    (train, labels), (test, truth) = _parts(folder, every)
    contender = _contender(name)
    few = slice(None, None, max(1, len(train) // 60))
    contender(train[few], labels[few], test[:4])  # imports, loads kernels and weights
    seconds, answers = timed(contender, train, labels, test)
    if not is_ours(name):
        return Result(seconds, balanced_accuracy_score(truth, answers))
    predicted, confidence = answers
    right, bins = predicted == np.array(truth), np.minimum(10 * confidence, 9).astype(int)
    error = float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
    score = balanced_accuracy_score(truth, predicted)
    return Result(seconds, score, error, roc_auc_score(right, confidence))


def _accuracy(name: str, folder: Path) -> float:
    (train, labels), (test, truth) = _parts(folder)
    if is_ours(name):
        return balanced_accuracy_score(truth, _ours(name, train, labels, test)[0])
    from benchmarks.networks import kept_features, prepare

    prepare(NETWORKS[name], folder.parent)
    return balanced_accuracy_score(truth, _contender(name)(train, labels, test, kept_features))


def _parts(folder: Path, every: int = 1) -> list[tuple[list[str], list[str]]]:
    parts = (load_dataset(folder / part) for part in ("train", "test"))
    return [(paths[::every], labels[::every]) for paths, labels in parts]


def _contender(name: str) -> Callable:
    """Peers are imported by name, so that no contender's memory holds another's libraries."""
    if name in NETWORKS:
        return partial(resolve_name("benchmarks.networks:fit_and_predict"), NETWORKS[name])
    return resolve_name(PEERS[name]) if name in PEERS else partial(_ours, name)


def _ours(name: str, train: list[str], labels: list[str], test: list[str]) -> tuple:
    model = make_model(*name.split()).fit(train, labels)
    probabilities = model.predict_proba(test)
    return model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
