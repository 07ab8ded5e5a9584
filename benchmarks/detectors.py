"""The `classic` preset with SIFT and with ORB."""

from pathlib import Path

from sklearn.metrics import balanced_accuracy_score

from benchmarks.harness import duration, table, timed
from bovw import ORB, load_dataset, make_model

SETS = ["scene15", "flowers17", "eurosat"]
SETTINGS = {"SIFT": {}, "ORB": {"encode__extractor": ORB()}}


def measure(data: Path) -> str:
    """A Markdown table of accuracy, and of the time from files to labels."""
    rows = [[name, *(_cell(name, data / folder) for folder in SETS)] for name in SETTINGS]
    return table(["`classic` with", *SETS], rows)


def _cell(detector: str, folder: Path) -> str:
    (paths, labels), (queries, truth) = (load_dataset(folder / part) for part in ("train", "test"))
    model = make_model("classic").set_params(**SETTINGS[detector])
    model.fit(paths[::20], labels[::20]).predict(queries[:2])  # loads the kernels
    seconds, answers = timed(lambda: model.fit(paths, labels).predict(queries))
    return f"{balanced_accuracy_score(truth, answers):.1%} in {duration(seconds)}"
