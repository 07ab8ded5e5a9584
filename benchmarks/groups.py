"""What the audit finds of planted wrong labels and planted copies, beside two peers.

The peers are optional: `pip install cleanlab imagededup`. Without one, its cells say so.
"""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import bovw
from benchmarks.harness import duration, table, timed
from bovw.evaluation import group_copies
from bovw.evaluation.suspects import rank_wrong_labels

WRONG_SHARE, PLANTINGS = 0.05, 10
ORIGINALS, COPIES_OF_EACH_KIND = 300, 20
HASHES = ["PHash", "DHash", "WHash", "AHash"]
ABSENT = "not installed"

Links = set[tuple[str, str]]


def _cropped(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    size = np.array(image.size) * rng.uniform(0.7, 0.9)
    corner = rng.uniform(0, 1, 2) * (image.size - size)
    return image.crop((*corner, *(corner + size)))


CHANGES: dict[str, Callable[[Image.Image, np.random.Generator], Image.Image]] = {
    "resized": lambda image, _: image.reduce(2),
    "recompressed": lambda image, _: image,
    "cropped": _cropped,
    "turned": lambda image, rng: image.rotate(rng.choice([10, 90, 180, 270]), expand=True),
    "mirrored": lambda image, _: ImageOps.mirror(image),
}


def measure(data: Path) -> str:
    """Two Markdown tables: wrong labels, and copies."""
    header = ["Data", "Wrong labels", "bovw", "cleanlab, on bovw's probabilities"]
    labels = [_wrong_labels(data, name) for name in ("eurosat", "scene15")]
    copies = [row for name in ("scene15", "caltech101", "eurosat") for row in _copies(data, name)]
    first = table([*header, "cleanlab, on logistic regression"], labels)
    return f"{first}\n\n{table(['Data', 'Finder', *CHANGES, 'All', 'False links', 'Time'], copies)}"


def _wrong_labels(data: Path, name: str) -> list[object]:
    """The mean share of the wrong labels that are among as many top suspects."""
    paths, names = bovw.load_dataset(data / name / "train")
    truth, objects = np.unique(names, return_inverse=True)[1], group_copies(paths)
    plantings = [_with_wrong_labels(truth, seed) for seed in range(PLANTINGS)]
    rows = bovw.make_model("accurate")[:-1].fit_transform(paths, plantings[0])
    # The rows' coordinates in the space that they span give the same classifiers, far sooner.
    variances, vectors = np.linalg.eigh(rows @ rows.T)
    rows, found = vectors * np.sqrt(variances.clip(0)), []
    for labels in plantings:
        ours = [one.position for one in rank_wrong_labels(rows, labels, objects)]
        wrong, orders = np.flatnonzero(labels != truth), [ours, *_cleanlab_orders(rows, labels)]
        found.append([np.isin(wrong, order[: len(wrong)]).mean() for order in orders])
    shares = [f"{share:.1%}" for share in np.mean(found, axis=0)]
    return [name, len(wrong), *shares, *[ABSENT] * (3 - len(shares))]


def _with_wrong_labels(truth: np.ndarray, seed: int) -> np.ndarray:
    rng, labels, classes = np.random.default_rng(seed), truth.copy(), truth.max() + 1
    wrong = rng.permutation(len(truth))[: round(WRONG_SHARE * len(truth))]
    labels[wrong] = (labels[wrong] + rng.integers(1, classes, len(wrong))) % classes
    return labels


def _cleanlab_orders(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    if not find_spec("cleanlab"):
        return []
    from cleanlab.rank import get_label_quality_scores

    held = bovw.make_model("accurate")[-1].fit(rows, labels).held_out_
    regression = LogisticRegression(C=100, max_iter=500)
    table = cross_val_predict(regression, rows, labels, method="predict_proba")
    on_ours = get_label_quality_scores(held.truth, held.probabilities).argsort()
    return [np.flatnonzero(held.scored)[on_ours], get_label_quality_scores(labels, table).argsort()]


def _copies(data: Path, name: str) -> list[list[object]]:
    with TemporaryDirectory() as folder:
        planted = _plant(bovw.load_dataset(data / name / "train")[0], Path(folder))
        paths = sorted(Path(folder).iterdir())
        rows = [[name, "`audit`", *_score(planted, *timed(_audit_links, paths))]]
        rows += [[name, "`group_copies`", *_score(planted, *timed(_group_links, paths))]]
        if not find_spec("imagededup"):
            return [*rows, [name, "imagededup", ABSENT, *[""] * (len(CHANGES) + 2)]]
        from imagededup import methods

        for kind in HASHES:
            found = timed(_hash_links, getattr(methods, kind)(verbose=False), folder)
            rows.append([name, f"imagededup {kind}", *_score(planted, *found)])
    return rows


def _plant(paths: list[str], folder: Path) -> dict[str, Links]:
    """Write originals and changed copies to `folder`, and return the true links of each kind."""
    rng, planted = np.random.default_rng(0), {kind: set() for kind in CHANGES}
    for number, path in enumerate(rng.permutation(paths)[:ORIGINALS].tolist()):
        image, original = Image.fromarray(bovw.read_image(path)), f"{number:03}.png"
        image.save(folder / original, compress_level=1)
        if number < COPIES_OF_EACH_KIND * len(CHANGES):
            kind = list(CHANGES)[number % len(CHANGES)]
            copy, quality = f"{number:03}_{kind}.jpg", 40 if kind == "recompressed" else 90
            CHANGES[kind](image, rng).save(folder / copy, quality=quality)
            planted[kind].add((original, copy))
    return planted


def _audit_links(paths: list[Path]) -> Links:
    return _links([Path(path).name for path in group] for group in bovw.audit(paths).copies)


def _group_links(paths: list[Path]) -> Links:
    groups, names = group_copies(paths), np.array([path.name for path in paths])
    return _links(names[groups == group].tolist() for group in np.unique(groups))


def _hash_links(hasher: object, folder: str) -> Links:
    found = hasher.find_duplicates(encoding_map=hasher.encode_images(folder))
    return _links([name, other] for name, others in found.items() for other in others)


def _links(groups: Iterable[list[str]]) -> Links:
    return {pair for group in groups for pair in combinations(sorted(group), 2)}


def _score(planted: dict[str, Links], seconds: float, found: Links) -> list[str]:
    true = set().union(*planted.values())
    shares = [len(found & links) / len(links) for links in (*planted.values(), true)]
    false = f"{len(found - true)} of {len(found)}"
    return [*(f"{share:.0%}" for share in shares), false, duration(seconds)]
