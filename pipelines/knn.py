"""Visual words, TF-IDF and nearest neighbours, wired by hand. Copy this file and change it.

python pipelines/knn.py            # on the drawn demo set
python pipelines/knn.py photos     # on photos/train/<class>/ and photos/test/<class>/
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.pipeline import Pipeline

from bovw import KNN, SIFT, BagOfWords, DenseSIFT, TfIdf, evaluate, load_dataset, make_demo_dataset

ENCODERS = {
    "classic": BagOfWords(SIFT(), max_words=400),
    "dense": BagOfWords(DenseSIFT(step=8), max_words=400, pca_dims=32, pyramid_levels=2),
}


def compare(root: Path) -> None:
    train, test = load_dataset(root / "train"), load_dataset(root / "test", min_classes=1)
    for name, encoder in ENCODERS.items():
        model = Pipeline(
            [
                ("encode", encoder),
                ("weight", TfIdf()),
                ("classify", KNN(n_neighbors=5, metric="cosine")),
            ]
        )
        result = evaluate(model.fit(*train), *test)
        print(f"{name:8} accuracy {result.accuracy:.1%}, balanced {result.balanced_accuracy:.1%}")

        distances, rows = model["classify"].kneighbors(model[:-1].transform(test[0][:1]), 3)
        print(f"  the training images nearest {Path(test[0][0]).name!r}:")
        for distance, row in zip(distances[0], rows[0], strict=True):
            print(f"    {distance:.3f}  {Path(train[0][row]).name!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="holds train/ and test/")
    with TemporaryDirectory() as scratch:
        compare(parser.parse_args().folder or make_demo_dataset(scratch))
