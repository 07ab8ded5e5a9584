"""Judge frames one at a time, and send the doubtful ones to a person. Copy this file and change it.

python pipelines/inspection.py            # on the drawn demo set
python pipelines/inspection.py photos     # learns photos/train/<class>/, judges photos/test/
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bovw
from bovw.datasets import find_images

MAX_ERROR = 0.1  # of the answers that no person checks


def camera(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Stands in for a camera, which fails at the end. Colour frames must be RGB, not BGR."""
    for path in find_images([folder]):
        frame = bovw.read_image(path)
        yield Path(path).name, frame
    yield "lens cap on", np.zeros_like(frame)
    yield "static", np.random.default_rng(0).integers(0, 256, frame.shape, np.uint8)


def inspect(root: Path) -> None:
    model = bovw.make_model("accurate").set_params(classify__max_error=MAX_ERROR)
    estimate = bovw.evaluate_held_out(model.fit(*bovw.load_dataset(root / "train")))
    low, high = estimate.balanced_accuracy_interval
    print(f"Expect a balanced accuracy of {low:.0%} to {high:.0%} on new objects.")

    tally: Counter[str] = Counter()
    for name, frame in camera(root / "test"):
        (answer,) = bovw.predict(model, [frame])
        if answer.status == "ok":
            tally[answer.label] += 1
        else:
            print(f"To a person: {name!r} is {answer.status}, with novelty {answer.novelty:.1f}")
    print(f"Judged {tally.total()} frames without help: {dict(tally)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="holds train/ and test/")
    with TemporaryDirectory() as scratch:
        inspect(parser.parse_args().folder or bovw.make_demo_dataset(scratch))
