"""Visual words and multinomial naive Bayes, wired by hand. Copy this file and change it.

python pipelines/naive_bayes.py            # on the drawn demo set
python pipelines/naive_bayes.py photos     # on photos/train/<class>/ and photos/test/<class>/
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.pipeline import Pipeline

import bovw
from bovw import SIFT, BagOfWords, DenseSIFT, NaiveBayes, TfIdf

ENCODERS = {
    "classic": BagOfWords(SIFT(), max_words=400),
    "dense": BagOfWords(DenseSIFT(step=8), max_words=400, pca_dims=32, pyramid_levels=2),
}


def compare(root: Path) -> None:
    train = bovw.load_dataset(root / "train")
    test = bovw.load_dataset(root / "test", min_classes=1)
    for name, encoder in ENCODERS.items():
        model = Pipeline(
            [
                ("encode", encoder),
                ("weight", TfIdf()),
                ("classify", NaiveBayes(alpha=1.0)),
            ]
        )
        result = bovw.evaluate(model.fit(*train), *test)
        print(f"{name:8} accuracy {result.accuracy:.1%}, balanced {result.balanced_accuracy:.1%}")

        # log P(class | words) = log P(class) + sum of weight * log P(word | class) + constant
        log_posteriors = model.predict_log_proba(test[0][:1])[0]
        print(f"  the highest log-posteriors for {Path(test[0][0]).name!r}:")
        for column in (-log_posteriors).argsort()[:3]:
            print(f"    {log_posteriors[column]:8.2f}  {str(model.classes_[column])!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="holds train/ and test/")
    with TemporaryDirectory() as scratch:
        compare(parser.parse_args().folder or bovw.make_demo_dataset(scratch))
