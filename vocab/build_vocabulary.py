"""Learn a visual vocabulary from unlabelled images. The same as `bovw build-vocabulary`.

    python vocab/build_vocabulary.py photos/train -o vocab/dense.bovw --words 400
    python vocab/build_vocabulary.py photos/train -o vocab/classic.bovw --preset classic

Use the file with `bovw train --vocabulary FILE`, or `BagOfWords(vocabulary=bovw.load(FILE))`.
Git ignores the files that you build here.
"""

import sys

from bovw.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "build-vocabulary")
    main()
