import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from skimage.feature import fisher_vector
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

from bovw import VLAD, BagOfWords, BovwError, DenseSIFT, FisherVector, LocalFeatures, Vocabulary
from bovw.encoding import MaxPooling, Outliers
from bovw.features import Extractor

KINDS = [BagOfWords, VLAD, FisherVector]
IMAGES = list(np.random.default_rng(0).integers(256, size=(3, 36, 48), dtype=np.uint8))
seeded = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def features(count, n_dims, seed=0):
    rng = np.random.default_rng(seed)
    positions, ones = rng.random((count, 2)) * [200, 100], np.ones(count)
    return LocalFeatures(rng.normal(size=(count, n_dims)), positions, ones, ones, (200, 100))


def words(n_words, n_dims):
    rng = np.random.default_rng(99)
    centres, variances = rng.normal(size=(n_words, n_dims)), 0.5 + rng.random((n_words, n_dims))
    return Vocabulary(centres, variances=variances, priors=rng.dirichlet(np.full(n_words, 5)))


def plain_weights(points, vocabulary, soft):
    squares = cdist(points, vocabulary.centres, "sqeuclidean")
    spread = vocabulary.priors @ vocabulary.variances.sum(axis=1)
    weights = np.exp(-5 * (squares - squares.min(axis=1, keepdims=True)) / spread)
    weights[squares.argsort(axis=1).argsort(axis=1) >= soft] = 0
    return weights / weights.sum(axis=1, keepdims=True)


def plain_cells(found, levels):
    """The side of each cell as a share of the image's, and which patches lie in it."""
    for side in 2 ** np.arange(levels):
        place = (found.positions / found.image_size * side).astype(int)
        for row, column in np.ndindex(side, side):
            yield 1 / side, (place == [column, row]).all(axis=1)


def unit(values, axis=None):
    return values / np.maximum(np.linalg.norm(values, axis=axis, keepdims=True), 1e-30)


def plain_row(kind, found, vocabulary, levels, soft, power=0.5, intra=False):
    weights = plain_weights(found.descriptors, vocabulary, soft)
    if kind is BagOfWords:
        return np.ravel([weights[inside].sum(axis=0) for _, inside in plain_cells(found, levels)])
    terms = found.descriptors[:, None].astype(float) - vocabulary.centres
    if kind is FisherVector:
        z = terms / np.sqrt(vocabulary.variances)
        terms = np.dstack([z, (z**2 - 1) / np.sqrt(2)]) / np.sqrt(vocabulary.priors)[:, None]
    parts = []
    for side, inside in plain_cells(found, levels):
        sums = (weights[..., None] * terms)[inside].sum(axis=0)
        sums = np.sign(sums) * np.abs(sums) ** power
        parts.append(side * unit(unit(sums, axis=1) if intra else sums))
    return unit(np.ravel(parts))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_dims", [3, 16, 37])
@pytest.mark.parametrize(("levels", "soft"), [(1, 1), (3, 1), (2, 3), (1, 50)])
def test_rows_match_numpy(kind, n_dims, levels, soft):
    found, vocabulary = features(90, n_dims), words(7, n_dims)
    encoder = kind(vocabulary=vocabulary, pyramid_levels=levels, soft_neighbors=soft)
    expected = plain_row(kind, found, vocabulary, levels, soft)
    np.testing.assert_allclose(encoder.fit_transform([found])[0], expected, atol=2e-4)
    assert len(set(encoder.get_feature_names_out())) == len(expected)


@pytest.mark.parametrize("kind", [VLAD, FisherVector])
@pytest.mark.parametrize(("power", "intra"), [(1, False), (0.3, False), (0.5, True), (1, True)])
def test_normalisation_matches_numpy(kind, power, intra):
    found, vocabulary = features(30, 5), words(7, 5)
    encoder = kind(vocabulary=vocabulary, pyramid_levels=3, power=power, intra=intra)
    expected = plain_row(kind, found, vocabulary, 3, 1, power, intra)
    np.testing.assert_allclose(encoder.fit_transform([found])[0], expected, atol=1e-5)


def test_the_mixture_form_matches_scikit_image():
    points = features(400, 19).descriptors.astype(float)
    gmm = GaussianMixture(4, covariance_type="diag", random_state=0).fit(points)
    vocabulary = Vocabulary(gmm.means_, variances=gmm.covariances_, priors=gmm.weights_)
    ours = FisherVector(vocabulary=vocabulary, mixture=True).fit_transform([points[:60]])[0]
    # Theirs starts with a value for each prior, and gives the variances the opposite sign.
    means, variances = fisher_vector(points[:60], gmm, improved=True)[4:].reshape(2, 4, 19)
    np.testing.assert_allclose(ours, unit(np.hstack([means, -variances]).ravel()), atol=1e-4)


@pytest.mark.parametrize("n_dims", [3, 37])
@pytest.mark.parametrize(("levels", "soft"), [(1, 1), (2, 3)])
def test_max_pooling_matches_numpy(n_dims, levels, soft):
    found, vocabulary = features(90, n_dims), words(7, n_dims)
    z = (found.descriptors[:, None] - vocabulary.centres) / np.sqrt(vocabulary.variances)
    terms = np.dstack([z, -z]) * plain_weights(found.descriptors, vocabulary, soft)[..., None]
    expected = [
        unit(np.sqrt(terms[inside].max(axis=0, initial=0)).ravel()) * side
        for side, inside in plain_cells(found, levels)
    ]
    encoder = MaxPooling(vocabulary=vocabulary, pyramid_levels=levels, soft_neighbors=soft)
    row, blank = encoder.fit_transform([found, None])
    np.testing.assert_allclose(row, unit(np.ravel(expected)), atol=1e-4)
    assert not blank.any()


def test_outliers_match_numpy():
    found, vocabulary = features(12, 5), words(7, 5)
    z = (found.descriptors[:, None] - vocabulary.centres) / np.sqrt(vocabulary.variances)
    distances = np.sqrt(np.square(z).mean(axis=2)) * plain_weights(found.descriptors, vocabulary, 1)
    expected = unit(np.column_stack([np.full(7, 3), distances.max(axis=0)]), axis=1)
    row, blank = Outliers(vocabulary=vocabulary).fit_transform([found, None])
    np.testing.assert_allclose(row, unit(expected.ravel()), atol=1e-5)
    assert not blank.any()


def test_a_learned_mixture_finds_the_components_and_stays_a_mixture():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0, 1, (3000, 2)), rng.normal(7, 2, (1000, 2))])
    encoder = FisherVector("precomputed", 2, mixture=True).fit([points])
    vocabulary = encoder.vocabulary_
    order = vocabulary.priors.argsort()
    np.testing.assert_allclose(vocabulary.priors[order], [0.25, 0.75], atol=0.02)
    np.testing.assert_allclose(vocabulary.variances[order], [[4, 4], [1, 1]], rtol=0.15)
    reused = FisherVector(vocabulary=vocabulary).fit_transform([points[::9]])
    np.testing.assert_array_equal(reused, encoder.transform([points[::9]]))


def test_one_descriptor_is_enough_for_a_mixture():
    encoder = FisherVector("precomputed", mixture=True)
    assert encoder.fit_transform([[[3]]]).tolist() == [[0, -1]]


def test_columns_are_named_for_their_word_and_cell():
    corner = LocalFeatures([[5, 5]], [[200, 0]], [1], [0], (200, 100))
    encoder = BagOfWords(vocabulary=Vocabulary([[0, 0], [5, 5]]), pyramid_levels=2)
    row = encoder.fit_transform([corner])[0]
    names = encoder.get_feature_names_out()[row > 0].tolist()
    assert names == ["word1_level0_row0_col0", "word1_level1_row0_col1"]


def test_a_short_integer_type_gives_the_whole_pyramid():
    encoder = BagOfWords(vocabulary=words(2, 3), pyramid_levels=np.uint8(5))
    assert encoder.fit_transform([features(9, 3)]).shape == (1, 2 * 341)


def test_position_is_appended_in_units_of_the_descriptors_spread():
    found = features(300, 4)
    points = VLAD("precomputed", 3, position=0.7).fit([found]).vocabulary_.project(found)
    width = 0.7 * np.sqrt(found.descriptors.var(axis=0).sum())
    expected = np.hstack([found.descriptors, (found.positions / [200, 100] - 0.5) * width])
    np.testing.assert_allclose(points, expected, atol=1e-5)


@pytest.mark.parametrize(("mirror", "rotate"), [(True, False), (False, True), (True, True)])
def test_pooled_views_are_the_sum_of_the_views(mirror, rotate):
    encoder = BagOfWords(DenseSIFT(), 8, pyramid_levels=2, mirror=mirror, rotate=rotate).fit(IMAGES)
    views = [np.rot90(IMAGES[0], turns) for turns in range(4 if rotate else 1)]
    views += [view[:, ::-1] for view in views if mirror]
    single = BagOfWords(vocabulary=encoder.vocabulary_, pyramid_levels=2).fit_transform(views)
    assert (encoder.transform(views) == single.sum(axis=0)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_precomputed_descriptors_may_come_in_any_form(kind):
    values = np.random.default_rng(0).integers(256, size=(60, 20))
    frozen = np.float32(values)
    frozen.flags.writeable = False
    forms = [
        values.tolist(),
        np.float64(values),
        np.uint8(values),
        np.asfortranarray(frozen),
        frozen,
    ]
    rows = kind("precomputed", 4).fit_transform([*forms, None, [], np.empty((0, 20))])
    assert rows[0].any()
    assert (rows[:5] == rows[0]).all()
    assert not rows[5:].any()


@pytest.mark.parametrize(
    "encoder", [BagOfWords(soft_neighbors=2), VLAD(power=1), FisherVector(mixture=True, power=1)]
)
@pytest.mark.parametrize("pca_dims", [None, 3])
def test_a_large_offset_changes_nothing(encoder, pca_dims):
    points = np.random.default_rng(0).normal(size=(6, 200, 4)) * [4, 3, 2, 1]
    points = (points * 64).round() / 64  # exact in float32, offset or not
    encoder = clone(encoder).set_params(extractor="precomputed", n_words=3, pca_dims=pca_dims)
    near, far = (encoder.fit_transform(list(points + offset)) for offset in (0, 10_000))
    np.testing.assert_allclose(far, near, atol=0.01 * np.abs(near).max())


@pytest.mark.parametrize(
    ("options", "images", "message"),
    [
        ({}, [[[1, np.nan]]], "NaN"),
        ({}, [[[1, 1e300]]], "scale all descriptors down"),
        ({}, [[1, 2, 3]], "2-D array"),
        ({}, [np.eye(2), np.eye(3)], "one length"),
        ({}, [None, []], "no features"),
        ({"vocabulary": words(2, 3)}, [np.eye(2)], "descriptors of 3 values"),
        ({"pyramid_levels": 2}, [np.eye(2)], "no positions"),
        ({"position": 1}, [np.eye(2)], "no positions"),
        ({"mirror": True}, [np.eye(2)], "a method reorder"),
        ({"center": "no"}, [np.eye(2)], "center must be"),
        ({"n_words": 0}, [np.eye(2)], "n_words must be"),
        ({"kmeans": "fast"}, [np.eye(2)], "kmeans must be"),
        ({"extractor": "sift"}, [np.eye(2)], "extractor must be"),
        ({"vocabulary": np.eye(2)}, [np.eye(2)], "vocabulary must be"),
    ],
)
def test_mistakes_are_named(options, images, message):
    with pytest.raises(BovwError, match=message):
        BagOfWords(**{"extractor": "precomputed"} | options).fit_transform(images)


@pytest.mark.parametrize(
    "encoder",
    [
        BagOfWords(pyramid_levels=3, soft_neighbors=2),
        VLAD(intra=True, rotate=True),
        FisherVector(position=0.5, mirror=True, pyramid_levels=2, soft_neighbors=3),
        FisherVector(mixture=True),
        FisherVector(position=1, mirror=True, rotate=True, align=True, pyramid_levels=2),
        MaxPooling(pyramid_levels=2, soft_neighbors=2),
        Outliers(pyramid_levels=2),
    ],
)
def test_evidence_sums_to_the_score(encoder):
    encoder = clone(encoder).set_params(extractor=DenseSIFT(), n_words=5, pca_dims=6)
    row = encoder.fit_transform(IMAGES)[0]
    coefficients = np.random.default_rng(0).normal(size=len(row))
    evidence = encoder.evidence(IMAGES[0], coefficients)
    assert evidence.shares.sum() == pytest.approx(coefficients @ row, abs=2e-3)
    assert evidence.word_shares.sum() == pytest.approx(coefficients @ row, abs=1e-4)
    grid = DenseSIFT().describe(IMAGES[0]).positions
    assert cdist(evidence.positions, grid).min(axis=1).max() <= 3


def test_each_patch_gets_the_coefficient_of_its_word():
    encoder = BagOfWords(vocabulary=Vocabulary([[0, 0], [5, 5]])).fit([None])
    evidence = encoder.evidence([[4, 4], [0, 1], [6, 5]], np.array([-1, 3]))
    assert (evidence.words.tolist(), evidence.shares.tolist()) == ([1, 0, 1], [3, -1, 3])


@seeded
@given(st.sampled_from(KINDS), *(st.integers(1, most) for most in (40, 35, 70, 3, 4)))
def test_order_and_company_do_not_matter(kind, count, n_dims, n_words, levels, soft):
    found = features(count, n_dims)
    encoder = kind(vocabulary=words(n_words, n_dims), pyramid_levels=levels, soft_neighbors=soft)
    _, row, backwards = encoder.fit_transform([features(9, n_dims, 1), found, found[::-1]])
    np.testing.assert_array_equal(encoder.transform([found])[0], row)
    np.testing.assert_allclose(backwards, row, atol=1e-4)
    if kind is BagOfWords:
        assert row.sum() == pytest.approx(count * levels, rel=1e-5)
    else:
        assert np.linalg.norm(row) == pytest.approx(1, rel=1e-5)


@seeded
@given(st.integers(0, 40), st.integers(1, 4))
def test_counts_add_up_over_patches_and_cells(cut, soft):
    found = features(40, 5)
    encoder = BagOfWords(vocabulary=words(6, 5), pyramid_levels=2, soft_neighbors=soft)
    whole, head, tail = encoder.fit_transform([found, found[:cut], found[cut:]])
    np.testing.assert_allclose(head + tail, whole, atol=1e-5)
    np.testing.assert_allclose(whole[6:].reshape(4, 6).sum(axis=0), whole[:6], atol=1e-5)


class Levels(Extractor):
    """Each pixel is a patch, described by the logarithm of its level."""

    costly = True
    calls = 0

    def __init__(self, inner=None):
        self.inner = inner

    def extract(self, pixels):
        Levels.calls += 1
        places, ones = np.argwhere(pixels >= 0)[:, ::-1] + 0.5, np.ones(pixels.size)
        with np.errstate(divide="ignore"):
            return LocalFeatures(
                np.log(pixels.reshape(-1, 1)), places, ones, ones, pixels.shape[::-1]
            )


def test_a_users_own_costly_extractor_runs_once_an_image():
    images, Levels.calls = [np.uint8([[9, 9, 200]]), np.uint8([[200, 200]])], 0
    encoder = BagOfWords(Levels(), 2, n_jobs=1)
    rows = encoder.fit_transform(images)
    assert Levels.calls == 2
    assert rows[:, encoder.vocabulary_.centres[:, 0].argsort()].tolist() == [[2, 1], [0, 2]]


def test_an_extractor_that_wraps_another_is_compared_by_its_parameters():
    assert Levels(DenseSIFT()).same_as(Levels(DenseSIFT()))
    assert not Levels(DenseSIFT()).same_as(Levels(DenseSIFT(step=9)))
    assert not Levels(DenseSIFT()).same_as(Levels())


@pytest.mark.parametrize("encoder", [BagOfWords(), VLAD(pca_dims=1), FisherVector(mixture=True)])
def test_an_extractor_that_gives_no_number_is_named(encoder):
    encoder = clone(encoder).set_params(extractor=Levels(), n_words=2).fit([np.uint8([[9, 200]])])
    for step in (encoder.transform, encoder.fit):
        with pytest.raises(BovwError, match=r"Levels\(\) hold NaN or infinity"):
            step([np.uint8([[0, 200]])])
