"""Raw pixels against visual words, with and without PCA whitening. Copy this file and change it.

python pipelines/pixels_and_words.py                           # on the drawn demo set
python pipelines/pixels_and_words.py photos --plot copies.png  # on photos/train/ and photos/test/
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline, make_pipeline

from bovw import (
    KNN,
    BagOfWords,
    DenseSIFT,
    LinearClassifier,
    Pixels,
    TfIdf,
    load_dataset,
    make_demo_dataset,
)


def representations(n_images: int) -> dict[str, Pipeline]:
    """Pixels are whitened as whole rows; for words, each descriptor is, before clustering."""
    whiten = PCA(min(64, n_images // 2), whiten=True, random_state=0)
    patches = DenseSIFT(step=8, min_size=128)
    words = {"max_words": 400, "pca_dims": 32, "pyramid_levels": 2}
    return {
        "pixels": make_pipeline(Pixels(32)),
        "pixels, whitened": make_pipeline(Pixels(32), whiten),
        "words": make_pipeline(BagOfWords(patches, **words), TfIdf()),
        "words, whitened": make_pipeline(BagOfWords(patches, whiten=True, **words), TfIdf()),
    }


CLASSIFIERS = {
    "1-NN, L1": KNN(1, "l1"),
    "1-NN, L2": KNN(1, "l2"),
    "10-NN, L2": KNN(10, "l2"),
    "linear": LinearClassifier(),
}


def scores(encoder: Pipeline, train: tuple, test: tuple) -> list[float]:
    """The mean per-class accuracy of each classifier. The images are encoded once for all."""
    rows, test_rows = encoder.fit_transform(train[0]), encoder.transform(test[0])
    fitted = (classifier.fit(rows, train[1]) for classifier in CLASSIFIERS.values())
    return [balanced_accuracy_score(test[1], each.predict(test_rows)) for each in fitted]


def equidistant_copies(original: np.ndarray) -> dict[str, np.ndarray]:
    """Three unlike changes to a square RGB picture, each as far from it under L2 as the others."""
    side = len(original)
    shifted = np.pad(original, [(0, 0), (side // 32, 0), (0, 0)], "edge")[:, :side]
    distance = np.linalg.norm(shifted - original)

    def towards(target: np.ndarray) -> np.ndarray:
        return original + (target - original) * distance / (np.linalg.norm(target - original) or 1)

    boxed = original.copy()
    for edge in reversed(range(side // 2)):  # the smallest box that reaches the distance
        boxed[edge : side - edge, edge : side - edge] = 0 if original.mean() > 127 else 255
        if np.linalg.norm(boxed - original) >= distance:
            break
    tinted = towards(np.float32([255, 0, 255]))
    return {"original": original, "boxed": towards(boxed), "shifted": shifted, "tinted": tinted}


def show_copies(image: str, plot: Path | None) -> None:
    pixels = Pixels(128)
    copies = equidistant_copies(pixels.fit_transform([image]).reshape(pixels.image_shape_))
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    print(f"\nL2 distance from {Path(image).name!r}, in pixels:")
    for (name, copy), ax in zip(copies.items(), figure.subplots(1, 4), strict=True):
        distance = np.linalg.norm(copy - copies["original"])
        print(f"{name:18}{distance:11.0f}")
        ax.imshow(copy.round().clip(0, 255).astype(np.uint8))
        ax.set_title(f"{name}\npixel distance {distance:.0f}")
        ax.set_axis_off()
    if plot:
        figure.savefig(plot)


def compare(root: Path, plot: Path | None = None) -> None:
    train, test = load_dataset(root / "train"), load_dataset(root / "test", min_classes=1)
    print(f"{'Balanced accuracy':18}" + "".join(f"{name:>11}" for name in CLASSIFIERS))
    for name, encoder in representations(len(train[0])).items():
        print(f"{name:18}" + "".join(f"{score:11.1%}" for score in scores(encoder, train, test)))
    show_copies(test[0][0], plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="holds train/ and test/")
    parser.add_argument("--plot", type=Path, help="where to draw the three copies")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        compare(arguments.folder or make_demo_dataset(scratch), arguments.plot)
