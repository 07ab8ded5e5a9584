"""Write this version's kept files: small saved objects, and what each says of a few images.

    python tests/storage/make_kept_files.py

Run it just before a release. It replaces only kept/<this version>/. The folders of released
versions never change: test_kept_files.py holds every later version to them.
"""

import json
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.decomposition import PCA
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import bovw
from bovw import KNN, VLAD, BagOfWords, DenseSIFT, Pixels, make_model
from bovw.images.operations import ColorJitter, Flip, QuarterTurn, RandomCrop, Rotate, ZoomIn
from bovw.images.views import TenCrop
from bovw.vocabulary import VocabularySet

KEPT = Path(__file__).parent / "kept"


def answers(held, images):
    """What a saved object says of `images`, as numbers."""
    if isinstance(held, bovw.Vocabulary):
        if isinstance(held.extractor, bovw.features.Precomputed):
            return held.assign(np.eye(held.n_dims)).tolist()
        counts = BagOfWords(vocabulary=held).fit_transform(images)
        return (counts / counts.sum(axis=1, keepdims=True)).astype(float).round(4).tolist()
    if isinstance(held, VocabularySet):
        return [answers(member, images)[0] for member in held.members]
    if isinstance(held, bovw.ImageIndex):
        best = [found[0] for found in held.search(images, 1)]
        return [[match.id, round(match.similarity, 4)] for match in best]
    table = held.predict_proba(images)
    # Such small models are unsure, so the pattern across classes is stretched to span 0 to 1.
    pattern = (table - table.min(axis=1, keepdims=True)) / np.ptp(table, axis=1, keepdims=True)
    return np.column_stack([table.max(axis=1), pattern]).round(4).tolist()


def small(preset, classifier=None):
    model = make_model(preset, classifier)
    sizes = {"n_words": 8, "pca_dims": 6, "size": 4}
    names = [name for name in model.get_params() if name.rpartition("__")[2] in sizes]
    return model.set_params(**{name: sizes[name.rpartition("__")[2]] for name in names})


def objects(paths, labels, images):
    grid = DenseSIFT(step=8, scales=(1.0,))
    operations = [Flip(), QuarterTurn(), ZoomIn(), Rotate(), RandomCrop(), ColorJitter()]
    models = {
        "classic": small("classic"),
        "orb": small("classic").set_params(encode__extractor=bovw.ORB(100)),
        "dense": small("dense"),
        "dense_nb": small("dense", "nb"),
        "fast": small("fast"),
        "target": small("pixels").set_params(classify__max_error=0.5),
        "accurate": small("accurate"),
        "pixels": small("pixels"),
        "outliers": make_pipeline(bovw.Outliers(grid, 4, 6), bovw.LinearClassifier()),
        "augmented": bovw.Augmented(small("pixels", "linear"), operations, test_views=TenCrop()),
        "multinomial": make_pipeline(BagOfWords(grid, 8, 6), bovw.TfIdf(), MultinomialNB()),
        "union": make_pipeline(
            make_union(VLAD(grid, 4, 6), Pixels(4)), StandardScaler(), PCA(4, whiten=True), KNN(3)
        ),
    }
    return {name: model.fit(paths, labels) for name, model in models.items()} | {
        "vocabulary": models["dense"]["encode"].vocabulary_,
        "vocabulary_set": models["accurate"]["encode"].vocabulary_,
        "index": bovw.ImageIndex(bovw.SIFT(60), 16).fit(images, ids=[0, 1, 2]),
        "precomputed": bovw.Vocabulary(np.eye(4)[::-1]),
    }


def main():
    folder = KEPT / version("bovw")
    with TemporaryDirectory() as scratch:
        root = bovw.make_demo_dataset(scratch, n_train=4, n_test=1, size=80)
        images = bovw.load_dataset(root / "test")[0][:3]
        made = objects(*bovw.load_dataset(root / "train"), images)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        images = [shutil.copy(path, folder) for path in images]
    for name, held in made.items():
        bovw.save(held, folder / f"{name}.bovw")
    expected = [f"{json.dumps(name)}: {answers(held, images)}" for name, held in made.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(expected) + "\n}\n")


if __name__ == "__main__":
    main()
