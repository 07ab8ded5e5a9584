"""What breaks pixels, keypoint SIFT and dense SIFT, side by side. Copy this file and change it.

python pipelines/robustness.py                           # on the drawn demo set
python pipelines/robustness.py photos --plot curves.png  # on photos/train/ and photos/test/
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.pipeline import make_pipeline

from bovw import (
    KNN,
    SIFT,
    BagOfWords,
    DenseSIFT,
    Pixels,
    TfIdf,
    load_dataset,
    make_demo_dataset,
    measure_robustness,
)
from bovw.plots.robustness import plot_robustness

GRID = DenseSIFT(step=8, min_size=128)
MODELS = {
    "pixels": make_pipeline(Pixels(32), KNN(5, "l2")),
    "keypoints": make_pipeline(BagOfWords(SIFT(min_size=128), max_words=400), TfIdf(), KNN(5)),
    "dense": make_pipeline(BagOfWords(GRID, max_words=400, pca_dims=32), TfIdf(), KNN(5)),
}


def compare(root: Path, plot: Path | None = None, max_images: int = 60) -> None:
    train, test = load_dataset(root / "train"), load_dataset(root / "test", min_classes=1)
    results = {
        name: measure_robustness(model.fit(*train), *test, max_images=max_images)
        for name, model in MODELS.items()
    }
    print(results["pixels"].caption())
    print(" " * 20 + "".join(f"{name:>11}" for name in results))
    print(f"{'clean':20}" + "".join(f"{result.clean:11.1%}" for result in results.values()))
    for change, curve in results["pixels"].curves.items():
        for level, amount in enumerate(curve.amounts):
            scores = (result.curves[change].accuracy[level] for result in results.values())
            print(f"{change:14}{amount:>6}" + "".join(f"{score:11.1%}" for score in scores))
    if plot:
        plot_robustness(results).savefig(plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="holds train/ and test/")
    parser.add_argument("--plot", type=Path, help="where to draw the curves")
    parser.add_argument("--images", type=int, default=60, help="how many test images to distort")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        compare(arguments.folder or make_demo_dataset(scratch), arguments.plot, arguments.images)
