"""Whether a target recall and a maximum error hold on new images, and what they cost."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedShuffleSplit

import bovw
from benchmarks.harness import table
from bovw.classifiers.operating_point import choose_operating_point

SETS = ["casting", "malaria"]
PRESETS = ["accurate", "fast", "dense"]
DRAWS, RECALL, ERROR = 20, 0.95, 0.05

Draw = tuple[Any, np.ndarray, np.ndarray]  # a classifier, its test probabilities and the truth


def measure(data: Path) -> str:
    """A Markdown table with a row for each preset, data set and target."""
    rows = []
    for preset in PRESETS:
        for name in SETS:
            draws = list(_draws(data / name, preset))
            results = [_recall(draws, label) for label in draws[0][0].classes_.tolist()]
            rows += [[f"`{preset}`", name, *result] for result in [*results, _error(draws)]]
    return table(["Preset", "Data", "Target", "Met", "Reached", "Price", "Warned"], rows)


def _draws(folder: Path, preset: str) -> Iterator[Draw]:
    """New splits of the same sizes. The images are encoded once, by an encoder without labels."""
    (train, labels), (test, more) = (bovw.load_dataset(folder / part) for part in ("train", "test"))
    model, truth = bovw.make_model(preset), np.array([*labels, *more])
    rows = model[:-1].fit(train).transform([*train, *test])
    splitter = StratifiedShuffleSplit(DRAWS, train_size=len(train), random_state=0)
    for taught, new in splitter.split(rows, truth):
        classifier = clone(model[-1]).fit(rows[taught], truth[taught])
        yield classifier, classifier.predict_proba(rows[new]), truth[new]


def _recall(draws: list[Draw], label: str) -> list[str]:
    results = []
    for classifier, probabilities, truth in draws:
        point = _point(classifier, {label: RECALL}, None)
        named = classifier.classes_[point.decide(probabilities)] == label
        results.append([named[truth == label].mean(), named[truth != label].mean(), point.caveats])
    return _cells(
        f"{RECALL:.0%} of {label}", [one[0] >= RECALL for one in results], results, "false alarms"
    )


def _error(draws: list[Draw]) -> list[str]:
    results = []
    for classifier, probabilities, truth in draws:
        point = _point(classifier, None, ERROR)
        sure, wrong = ~point.unsure(probabilities), classifier.decide(probabilities) != truth
        results.append([wrong[sure].sum() / max(1, sure.sum()), sure.mean(), point.caveats])
    return _cells(f"{ERROR:.0%} error", [one[0] <= ERROR for one in results], results, "answered")


def _point(classifier: Any, target_recall: dict[str, float] | None, max_error: float | None) -> Any:
    """What `fit` would choose with these parameters, without fitting again for each target."""
    classes = classifier.classes_.tolist()
    return choose_operating_point(classifier.held_out_, classes, target_recall, max_error)[0]


def _cells(target: str, met: list[bool], results: list[list[Any]], unit: str) -> list[str]:
    reached, price, caveats = zip(*results, strict=True)
    return [
        target,
        f"{sum(met)} of {DRAWS}",
        f"{np.mean(reached):.1%}",
        f"{np.mean(price):.0%} {unit}",
        f"{sum(map(bool, caveats))} of {DRAWS}",
    ]
