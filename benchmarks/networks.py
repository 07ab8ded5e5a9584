"""The pretrained peers: a frozen network, run by OpenVINO, and a logistic regression on its output.

`export.py` makes the two model files. The networks' outputs do not depend on bovw, so those that
are needed only for accuracy are kept on disk. To compute them ahead of a run:

    python -m benchmarks.networks dinov2 DATA/scene15
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np
import openvino
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import CACHE, in_new_process
from bovw import load_dataset

SIDE = 224
_BATCH = 64  # images to a kept file, so that an interrupted run loses little

Paths = Sequence[str]


def model_file(network: str) -> Path:
    return CACHE / network / "model.xml"


def prepare(network: str, data: Path) -> None:
    """Export `network` unless that is done. PyTorch and NNCF stay out of this process."""
    if not model_file(network).exists():
        in_new_process(_export, network, data)


def _export(network: str, data: Path) -> None:
    from benchmarks.export import export

    export(network, data)


def pixels(path: str) -> np.ndarray:
    """A batch of one BGR image, in bytes. The model itself scales the values."""
    image = cv2.imread(path)
    ratio = max(image.shape[:2]) / SIDE
    method = cv2.INTER_CUBIC if ratio < 1 else cv2.INTER_LINEAR if ratio < 1.5 else cv2.INTER_AREA
    return cv2.resize(image, (SIDE, SIDE), interpolation=method)[None]


@cache
def compiled(network: str, aim: str = "THROUGHPUT") -> openvino.CompiledModel:
    return openvino.Core().compile_model(model_file(network), "CPU", {"PERFORMANCE_HINT": aim})


def features(network: str, paths: Paths) -> np.ndarray:
    """A row for each image. Each core runs its own request, while this thread decodes the next."""
    model = compiled(network)
    rows = np.empty((len(paths), model.output().shape[1]), np.float32)

    def keep(request: openvino.InferRequest, number: int) -> None:
        rows[number] = request.get_output_tensor().data[0]

    # Spare requests are always waiting, so that no core stands idle during decoding.
    queue = openvino.AsyncInferQueue(
        model, 2 * model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
    )
    queue.set_callback(keep)
    for number, path in enumerate(paths):
        queue.start_async(pixels(path), number)
    queue.wait_all()
    return rows


def kept_features(network: str, paths: Paths) -> np.ndarray:
    """As `features`, but computed only once for files of the same contents."""
    batches = list(_batches(network, paths))
    for batch, file in batches:
        if not file.exists():
            np.save(file, features(network, batch))
    return np.vstack([np.load(file) for _, file in batches])


def has_seen(network: str, folder: Path) -> bool:
    """Whether the features of a whole data set are kept."""
    return all(file.exists() for paths in _parts(folder) for _, file in _batches(network, paths))


def _batches(network: str, paths: Paths) -> Iterator[tuple[Paths, Path]]:
    for start in range(0, len(paths), _BATCH):
        batch = paths[start : start + _BATCH]
        digest = sha256(b"".join(Path(path).read_bytes() for path in batch)).hexdigest()
        yield batch, CACHE / network / f"{digest}.npy"


def _parts(folder: Path) -> list[Paths]:
    return [load_dataset(folder / part)[0] for part in ("train", "test")]


def fit_and_predict(
    network: str, train: Paths, labels: Paths, test: Paths, describe: Callable = features
) -> np.ndarray:
    rows, test_rows = describe(network, train), describe(network, test)
    return classifier().fit(rows, labels).predict(test_rows)


def classifier() -> Pipeline:
    regression = LogisticRegression(C=0.1, class_weight="balanced", max_iter=300)
    return make_pipeline(StandardScaler(), regression)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compute and keep a network's features.")
    parser.add_argument("network", choices=["resnet18", "dinov2"])
    parser.add_argument("folders", nargs="+", type=Path, help="each holds train/ and test/")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        prepare(arguments.network, folder.parent)
        for paths in _parts(folder):
            kept_features(arguments.network, paths)


if __name__ == "__main__":
    main()
