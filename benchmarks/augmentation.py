"""Pixel baselines, the gain from augmentation, and robustness."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness import table
from bovw import Augmented, load_dataset, make_model, measure_robustness
from pipelines import pixels_and_words, robustness

Split = tuple[np.ndarray, np.ndarray]


def measure(data: Path) -> str:
    """The tables, in Markdown."""
    scenes = _load(data / "scene15")
    sections = [
        nearest_neighbour(*_load(data / "cifar10")),
        representations(*scenes),
        augmentation_gain(*scenes),
        distortions(*scenes),
    ]
    return "\n\n".join(sections) + "\n"


def nearest_neighbour(train: Split, test: Split) -> str:
    def flat(paths: np.ndarray) -> np.ndarray:
        return np.array([np.ravel(Image.open(path).convert("RGB")) for path in paths], np.float32)

    ours = make_model("pixels").set_params(classify__n_neighbors=1)
    theirs = KNeighborsClassifier(1).fit(flat(train[0]), train[1])
    rows = [
        ["`pixels` preset, one neighbour", _score(ours, train, test)],
        ["scikit-learn on Pillow's pixels", theirs.score(flat(test[0]), test[1])],
    ]
    method = f"CIFAR-10 saved as JPEG, {_sizes(train, test)}."
    return _section("Nearest neighbour under L2", method, ["Model", "Accuracy"], rows)


def representations(train: Split, test: Split) -> str:
    rows = [
        [name, *pixels_and_words.scores(encoder, train, test)]
        for name, encoder in pixels_and_words.representations(len(train[0])).items()
    ]
    method = (
        f"Scene-15, {_sizes(train, test)}; mean per-class accuracy of the models in "
        "`pipelines/pixels_and_words.py`."
    )
    return _section("Pixels and words", method, ["Rows", *pixels_and_words.CLASSIFIERS], rows)


def augmentation_gain(train: Split, test: Split) -> str:
    test = _draw(test, 100, seed=0)
    models = make_model("fast"), Augmented(make_model("fast"))
    draws = [[_score(m, _draw(train, 10, seed), test) for m in models] for seed in range(5)]
    named = [*enumerate(draws, 1), ("mean", np.mean(draws, axis=0).tolist())]
    rows = [[name, off, on, f"{100 * (on - off):+.1f}"] for name, (off, on) in named]
    method = (
        f"Scene-15, five draws of 10 training images a class, and {len(test[0]):,} test images; "
        "mean per-class accuracy. `Augmented` has its defaults."
    )
    return _section("Augmentation", method, ["Draw", "`fast`", "Augmented", "Points"], rows)


def distortions(train: Split, test: Split) -> str:
    train = _draw(train, 60, seed=0)
    results = [
        measure_robustness(clone(model).fit(*train), *test, severities=[2, 4], max_images=210)
        for model in robustness.MODELS.values()
    ]
    rows = [["none", *(result.clean for result in results)]]
    rows += [
        [f"{change} {amount}", *(result.curves[change].accuracy[n] for result in results)]
        for change, curve in results[0].curves.items()
        for n, amount in enumerate(curve.amounts)
    ]
    method = (
        f"The models in `pipelines/robustness.py`, trained on {len(train[0])} Scene-15 images. "
        f"{results[0].caption()} Standard errors are up to "
        f"{50 / results[0].n_images ** 0.5:.1f} points."
    )
    return _section("Robustness", method, ["Change", *robustness.MODELS], rows)


def _load(root: Path) -> list[Split]:
    splits = (load_dataset(root / split) for split in ("train", "test"))
    return [(np.array(paths), np.array(labels)) for paths, labels in splits]


def _draw(split: Split, per_class: int, seed: int) -> Split:
    rng, (paths, labels) = np.random.default_rng(seed), split
    parts = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    chosen = np.concatenate([part[:per_class] for part in parts])
    return paths[chosen], labels[chosen]


def _score(model: object, train: Split, test: Split) -> float:
    return balanced_accuracy_score(test[1], clone(model).fit(*train).predict(test[0]))


def _sizes(train: Split, test: Split) -> str:
    return f"{len(train[0]):,} training and {len(test[0]):,} test images"


def _section(title: str, method: str, heading: Sequence[str], rows: Iterable[Sequence]) -> str:
    cells = [[f"{v:.1%}" if isinstance(v, float) else str(v) for v in row] for row in rows]
    return f"### {title}\n\n{method}\n\n{table(heading, cells)}"
