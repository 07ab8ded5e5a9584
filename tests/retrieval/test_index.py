import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import bovw
from bovw import SIFT, BovwError, ImageIndex
from bovw.retrieval import builder

CORNERS = np.float32([[0, 0], [200, 0], [200, 160], [0, 160]])
BLANK = np.zeros((60, 60), np.uint8)


@pytest.fixture(scope="module")
def index(features):
    return ImageIndex().fit(features[:10])


def best_ids(index, queries):
    return [matches[0].id for matches in index.search(queries, k=1)]


@pytest.mark.parametrize("scoring", ["asmk", "tfidf"])
def test_an_image_matches_itself_fully(features, scoring):
    results = ImageIndex(scoring=scoring).fit(features[:4]).search(features[:4], k=3)
    for number, matches in enumerate(results):
        assert (matches[0].id, matches[0].similarity) == (number, pytest.approx(1, abs=1e-4))
        assert [match.verified for match in matches] == [True, False, False]
        assert matches[0].score > matches[1].score >= matches[2].score


@pytest.mark.parametrize(
    "corners",
    [[[30, 10], [210, 25], [190, 170], [10, 150]], [[230, 10], [230, 290], [6, 290], [6, 10]]],
    ids=["perspective", "turned and zoomed"],
)
def test_the_outline_is_the_true_warp(scenes, corners):
    matrix = cv2.getPerspectiveTransform(CORNERS, np.float32(corners))
    index = ImageIndex().fit([scenes[0], cv2.warpPerspective(scenes[1], matrix, (240, 300))])
    best = index.search([scenes[1]])[0][0]
    assert (best.id, best.verified) == (1, True)
    assert_allclose(best.outline, corners, atol=3)


def test_a_stranger_is_not_verified_and_keeps_the_order_of_scores(index, features):
    for matches in index.search(features[10:]):
        assert len(matches) == 10
        assert not any(match.verified or match.outline for match in matches)
        similarities = [match.similarity for match in matches]
        assert similarities == sorted(similarities, reverse=True)


def test_verification_overrules_the_same_words_in_another_layout(features):
    query = features[0]
    shuffled = replace(query, positions=np.random.default_rng(0).permutation(query.positions))
    index = ImageIndex().fit([shuffled, query[::3], features[1]])
    assert [(m.id, m.verified) for m in index.search([query], 2)[0]] == [(1, True), (0, False)]
    assert best_ids(index.set_params(shortlist=0), [query]) == [0]


def test_a_region_picks_one_of_two_things(index, scenes):
    both = np.hstack([scenes[2], scenes[5]])
    assert {m.id for m in index.search([both])[0] if m.verified} == {2, 5}
    [match] = [m for m in index.search([both], region=(220, 20, 380, 999))[0] if m.verified]
    assert match.id == 5
    assert_allclose(match.outline, [[20, 20], [180, 20], [180, 160], [20, 160]], atol=2)


def test_regions_and_outlines_count_pixels_of_the_full_image(scenes):
    large = cv2.resize(scenes[0], (1000, 800))
    index = ImageIndex(SIFT(max_side=200)).fit([large])
    [[match]] = index.search([large], region=(400, 200, 1000, 800))
    assert_allclose(match.outline, [[400, 200], [1000, 200], [1000, 800], [400, 800]], atol=10)


@pytest.mark.parametrize(
    "region", [(0, 0, 9), (9, 0, 0, 9), (900, 0, 999, 9), "abcd", (0, 0, np.nan, 9)]
)
def test_a_bad_region_is_named(index, scenes, region):
    with pytest.raises(BovwError, match="region"):
        index.search(scenes[:1], region=region)


def test_ids_of_arrays_and_pillow_images(scenes, features):
    index = ImageIndex().fit([scenes[0], Image.fromarray(scenes[1])])
    index.remove([1]).add(features[2:3]).add(features[3:5], ids=["x", np.int64(7)])
    index.add(features[5:6]).add(features[6:7], ids=["x"])
    assert index.ids_ == [0, 2, 7, 8, "x"]
    assert best_ids(index, [features[i] for i in (0, 2, 4, 5, 6)]) == index.ids_
    assert not any(m.verified for ms in index.search([features[1], features[3]]) for m in ms)


def test_a_failed_change_leaves_the_index_as_it_was(features):
    index = ImageIndex().fit(features[:2])
    before = index.search(features[:1])
    for change, message in [
        (lambda: index.add([features[2], object()]), "no image"),
        (lambda: index.add(features[2:4], ids=["a"]), "2 images but 1 ids"),
        (lambda: index.add(features[2:4], ids=["a", "a"]), "twice"),
        (lambda: index.remove([0, 9]), "no image with the id 9"),
        (lambda: index.remove("a.jpg"), "list of ids"),
        (lambda: index.fit([BLANK]), "no features"),
    ]:
        with pytest.raises(BovwError, match=message):
            change()
    assert index.search(features[:1]) == before


def test_blank_images_and_an_emptied_index(features, tmp_path):
    index = ImageIndex().fit([BLANK, features[0]])
    assert [[m.id for m in ms] for ms in index.search([BLANK, features[0]])] == [[], [1]]
    bovw.save(index.remove([0, 1]), tmp_path / "empty")
    index = bovw.load(tmp_path / "empty")
    assert index.search(features[:1]) == [[]]
    assert best_ids(index.add(features[1:2]), features[1:2]) == [2]


def test_the_vocabulary_grows_with_the_collection_until_it_is_final(
    features, tmp_path, monkeypatch
):
    monkeypatch.setattr(builder, "_ENOUGH_WORDS", sum(map(len, features[:9])) // 20)
    index, sizes = ImageIndex(), []
    for image in features:
        bovw.save(index.add([image]), tmp_path / "index")
        index = bovw.load(tmp_path / "index")
        sizes.append(index.n_words_)
    assert sizes[0] < sizes[3] < sizes[8] == sizes[-1] == builder._ENOUGH_WORDS
    assert index.contents_.patches is None
    assert best_ids(index, features) == list(range(12))


def test_a_large_collection_streams_past_the_vocabulary(features, monkeypatch):
    monkeypatch.setattr(builder, "_READ_AHEAD", 1000)
    held, sample = [], builder.Builder._sample
    monkeypatch.setattr(
        builder.Builder, "_sample", lambda self, runs: held.extend(runs) or sample(self, runs)
    )
    index = ImageIndex(n_words=50).fit(features)
    assert 1000 <= sum(map(len, held)) < 1000 + max(map(len, features))
    assert best_ids(index, features) == list(range(12))


def test_results_survive_saving_pickling_and_any_thread_count(index, features, tmp_path):
    bovw.save(index, tmp_path / "index")
    copies = [bovw.load(tmp_path / "index", kind="index"), pickle.loads(pickle.dumps(index))]
    copies += [clone(index).set_params(n_jobs=n).fit(features[:10]) for n in (1, 3)]
    for copy in copies:
        assert copy.search(features[9:]) == index.search(features[9:])


@pytest.mark.parametrize(
    "setting",
    [{"scoring": "bm25"}, {"n_words": 70_000}, {"shortlist": -1}, {"extractor": "sift"}],
    ids=str,
)
def test_a_bad_parameter_is_named(features, setting):
    with pytest.raises(BovwError, match=next(iter(setting))):
        ImageIndex(**setting).fit(features[:1])


def test_searching_needs_a_fitted_index(features):
    with pytest.raises(NotFittedError):
        ImageIndex().search(features)


def test_changes_from_many_threads_all_count(features):
    index = ImageIndex().fit(features[:4])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda image: index.add([image]), features[4:]))
        assert index.ids_ == list(range(12))
        assert sorted(best_ids(index, features)) == list(range(12))
        list(pool.map(lambda number: index.remove([number]), range(8)))
    assert index.ids_ == [8, 9, 10, 11]


def test_an_array_is_left_out_of_its_own_results(index, features, scenes):
    others = [match.id for match in index.search(features[3:4], k=4)[0][1:]]
    assert [m.id for m in index.search(features[3:4], k=3, exclude_self=True)[0]] == others
    [matches] = index.search(scenes[3:4], region=(9, 9, 150, 150), exclude_self=True)
    assert {match.id for match in matches} == set(range(10)) - {3}
    assert index.search(features[10:], exclude_self=True) == index.search(features[10:])


def test_tiny_images_are_found_from_a_shifted_view(scenes):
    tiny = [cv2.resize(scene, (36, 36), interpolation=cv2.INTER_AREA) for scene in scenes]
    index = ImageIndex().fit([image[:32, :32] for image in tiny])
    assert best_ids(index, [image[3:35, 1:33] for image in tiny]) == list(range(12))
