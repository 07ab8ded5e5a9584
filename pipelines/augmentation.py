"""One pipeline with augmentation off and on. Copy this file and change it.

python pipelines/augmentation.py            # on three images a class of the drawn demo set
python pipelines/augmentation.py photos     # on photos/train/<class>/ and photos/test/<class>/
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline

from bovw import (
    Augmented,
    DenseSIFT,
    FisherVector,
    LinearClassifier,
    load_dataset,
    make_demo_dataset,
)

PLAIN = Pipeline(
    [
        ("encode", FisherVector(DenseSIFT(step=8), max_words=32, pca_dims=32)),
        ("classify", LinearClassifier(calibrate=True)),
    ]
)
MODELS = {
    "no augmentation": PLAIN,
    "mirrors, zoom": Augmented(PLAIN),
    "mirrors, crops, jitter": Augmented(PLAIN, ["flip", "crop", "jitter"]),
    # For pictures with no up or down, such as aerial views, slides and the demo set.
    "mirrors, rotations": Augmented(PLAIN, ["flip", "rotate"], n_views=5),
}


def compare(root: Path) -> None:
    train, test = load_dataset(root / "train"), load_dataset(root / "test", min_classes=1)
    for name, model in MODELS.items():
        score = balanced_accuracy_score(test[1], model.fit(*train).predict(test[0]))
        print(f"{name:24} balanced accuracy {score:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="holds train/ and test/")
    with TemporaryDirectory() as scratch:
        compare(parser.parse_args().folder or make_demo_dataset(scratch, n_train=3))
