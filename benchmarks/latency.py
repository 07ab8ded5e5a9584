"""One image: through a loaded model, beside the networks, and through `bovw predict`."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import sleep

import numpy as np

import bovw
from benchmarks.contest import NETWORKS
from benchmarks.harness import duration, table, timed

PRESETS = ["dense", "fast", "accurate"]
IMAGES, TURNS = 50, 3
_DEPENDENCIES = "import cv2, numba, PIL.Image, rich.table, sklearn.pipeline, typer"


def measure(data: Path) -> str:
    train = bovw.load_dataset(data / "scene15" / "train")
    test = bovw.load_dataset(data / "scene15" / "test")[0]
    paths = np.random.default_rng(0).permutation(test)[:IMAGES].tolist()
    with TemporaryDirectory() as scratch:
        files = {f"`{preset}`": Path(scratch) / f"{preset}.bovw" for preset in PRESETS}
        for preset, file in zip(PRESETS, files.values(), strict=True):
            bovw.save(bovw.make_model(preset).fit(*train), file)
        imports, *commands = _commands(list(files.values()), paths[0])
        rows = [
            [name, _size(file), _each(bovw.load(file).predict_proba, paths), duration(seconds)]
            for (name, file), seconds in zip(files.items(), commands, strict=True)
        ]
    rows += [[name, *_network(network, data, paths), ""] for name, network in NETWORKS.items()]
    rows.append(["Importing bovw's dependencies, alone", "", "", duration(imports)])
    return table(["Model", "File", "Loaded model", "Command line"], rows)


def _each(predict: Callable[[list[str]], object], paths: list[str]) -> str:
    sleep(0.3)  # the threads of the library that ran last spin for a while
    return duration(median(timed(predict, [path])[0] for path in paths))


def _size(file: Path) -> str:
    return f"{file.stat().st_size / 1e6:.0f} MB"


def _commands(models: list[Path], image: str) -> np.ndarray:
    """The bare imports, then each model; in turns, so that a slow spell falls on them all."""
    commands = [["-c", _DEPENDENCIES], *(["-m", "bovw", "predict", m, image] for m in models)]

    def run(arguments: list) -> None:
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)

    return np.min([[timed(run, each)[0] for each in commands] for _ in range(TURNS)], axis=0)


def _network(network: str, data: Path, paths: list[str]) -> list[str]:
    """Its size and time. The regression after it is left out, to the network's advantage."""
    from benchmarks.networks import compiled, model_file, pixels, prepare

    prepare(network, data)
    request = compiled(network, "LATENCY").create_infer_request()
    time = _each(lambda one: request.infer(pixels(one[0])), paths)
    return [_size(model_file(network).with_suffix(".bin")), time]
