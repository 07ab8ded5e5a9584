import numpy as np
import pytest

from bovw import BagOfWords, BovwError, DensePatches, DenseSIFT, FisherVector

IMAGES = list(np.random.default_rng(0).integers(256, size=(3, 40, 40, 3), dtype=np.uint8))


def aligned(extractor, **options):
    options = {"mirror": True, "rotate": True, "position": 1.0} | options
    return FisherVector(extractor, 4, 8, align=True, soft_neighbors=2, **options).fit(IMAGES)


@pytest.mark.parametrize("extractor", [DenseSIFT(color=0.5), DensePatches(step=2)])
@pytest.mark.parametrize("rotate", [False, True])
def test_views_of_an_image_get_its_row_and_other_turns_do_not(extractor, rotate):
    turns = [np.rot90(IMAGES[0], count) for count in range(4)]
    rows = aligned(extractor, rotate=rotate).transform([*turns, *(t[:, ::-1] for t in turns)])
    same = (rows @ rows[0] > 0.98).tolist()
    assert same == ([True] * 8 if rotate else [True, False, False, False] * 2)


def test_each_patch_takes_the_view_that_matches_the_template_best():
    vocabulary = aligned(DenseSIFT()).vocabulary_
    found, alignment = DenseSIFT().describe(IMAGES[1]), vocabulary.alignment
    views = found.descriptors[:, alignment.orders]
    offsets = found.places(alignment.views).T.reshape(len(found), 8, 2) - 0.5
    matches = np.dstack([views, offsets]) @ alignment.template
    projected = (views - vocabulary.mean) @ vocabulary.components
    candidates = np.dstack([projected, offsets * vocabulary.position_scale])
    points, places = vocabulary.locate(found)
    taken = np.arange(len(found)), np.abs(candidates - points[:, None]).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(points, candidates[taken], atol=0.012)  # the products are rounded
    np.testing.assert_allclose(places.T - 0.5, offsets[taken], atol=1e-6)
    slack = 0.012 * np.linalg.norm(alignment.template[:-2])
    assert (matches[taken] >= matches.max(axis=1) - slack).all()
    assert np.mean(taken[1] == matches.argmax(axis=1)) > 0.9


def test_an_aligned_vocabulary_refuses_other_views():
    with pytest.raises(BovwError, match="over other views"):
        BagOfWords(vocabulary=aligned(DenseSIFT()).vocabulary_, mirror=True).fit(IMAGES)
