import numpy as np
import pytest
from matplotlib.figure import Figure

import bovw
from bovw import SIFT, BovwError, Extractor, LocalFeatures, Vocabulary
from bovw.plots import plot_words


class Brightness(Extractor):
    """One patch, described by its level."""

    def extract(self, pixels):
        return LocalFeatures([[pixels.mean()]], [[4, 4]], [4], [0], pixels.shape[1::-1])


def tiles(model, images, words, n_patches):
    """The middle of each tile in grey, in shape (n_words, n_patches, height, width)."""
    ax = plot_words(model, images, words, n_patches=n_patches, ax=Figure().subplots())
    rows = np.vsplit(np.asarray(ax.images[0].get_array()).mean(axis=2), len(ax.get_yticks()))
    return np.array([np.hsplit(row, n_patches) for row in rows])[:, :, 6:-6, 4:-4]


def test_a_row_has_its_words_patches_nearest_first():
    vocabulary = Vocabulary([[50], [200], [120]], Brightness())
    images = [np.full((8, 8), level, np.uint8) for level in (70, 190, 48, 10, 55, 230)]
    levels = tiles(vocabulary, images, [1, 0, 2], 3).mean(axis=(2, 3))
    assert levels.tolist() == [[190, 230, 255], [48, 55, 70], [255, 255, 255]]
    assert tiles(vocabulary, images, 9, 1).mean(axis=(2, 3)).tolist() == [[48], [190]]


@pytest.mark.parametrize("max_side", [None, 96])
def test_patches_of_a_turned_image_come_out_the_same_way_up(demo_train, max_side):
    picture, extractor = bovw.read_image(demo_train[0][0]), SIFT(max_side=max_side)
    vocabulary = Vocabulary(extractor.describe(picture).descriptors[:10], extractor)
    found = tiles(vocabulary, [picture, np.rot90(picture)], range(10), 2)
    agreement = [np.corrcoef(one.ravel(), other.ravel())[0, 1] for one, other in found]
    assert np.median(agreement) > 0.9


def test_a_pipeline_shows_its_encoders_words(demo_train):
    paths, labels = (values[::12] for values in demo_train)
    model = bovw.make_model("classic").set_params(encode__n_words=5)
    with pytest.raises(BovwError, match="fitted"):
        tiles(model, paths, 2, 2)
    vocabulary = model.fit(paths, labels)["encode"].vocabulary_
    np.testing.assert_array_equal(tiles(model, paths, 2, 2), tiles(vocabulary, paths, 2, 2))
    with pytest.raises(BovwError, match="from 0 to 4"):
        tiles(model, paths, [5], 2)
    with pytest.raises(BovwError, match="No features"):
        tiles(model, [np.zeros((32, 32), np.uint8)], 2, 2)
