import numpy as np
import pytest
from sklearn.linear_model import Ridge

from bovw.encoding.selection import Comparison, unit_kernel


def compare(blocks, labels, groups=None):
    kernels = np.array([unit_kernel(np.float32(block))[0] for block in blocks])
    return Comparison(kernels, labels, np.arange(len(labels)) if groups is None else groups)


def test_the_error_is_that_of_refitting_without_each_group():
    rng = np.random.default_rng(0)
    blocks, labels, groups = rng.normal(size=(2, 30, 20)), np.arange(30) % 7 % 3, np.arange(30) // 4
    scales = [np.sqrt(w / b.var(axis=0).sum()) for w, b in zip([0.3, 0.7], blocks, strict=True)]
    rows, targets = np.hstack(blocks * np.reshape(scales, (2, 1, 1))), 2 * np.eye(3)[labels] - 1
    weights, expected = 10 / np.bincount(labels)[labels], 0
    for out in (groups == group for group in range(8)):
        ridge = Ridge(0.05).fit(rows[~out], targets[~out], weights[~out])
        expected += weights[out] @ np.square(targets[out] - ridge.predict(rows[out])).sum(axis=1)
    error = compare(blocks, labels, groups).error(np.array([0.3, 0.7]))
    assert error == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("informative", range(3))
def test_weights_follow_the_informative_block(informative):
    labels = np.arange(200) % 4
    blocks = np.random.default_rng(0).normal(size=(3, 200, 300))
    blocks[informative, :, :40] += np.eye(4)[labels].repeat(10, axis=1)
    comparison = compare(blocks, labels)
    assert comparison.choose_weights()[informative] > 0.6
    assert comparison.choose_weights(most=1).tolist() == np.eye(3)[informative].tolist()
    assert comparison.choose_one().tolist() == np.eye(3)[informative].tolist()


def test_a_block_that_only_recognises_objects_gets_little_weight():
    rng, objects = np.random.default_rng(0), np.arange(160) // 4
    labels = objects % 2
    identity = rng.normal(size=(40, 300))[objects] + 0.2 * rng.normal(size=(160, 300))
    weak = rng.normal(size=(160, 300)) + 0.25 * labels[:, None]
    assert compare([identity, weak], labels).choose_weights()[0] > 0.7
    assert compare([identity, weak], labels, objects).choose_weights()[0] < 0.4


def test_revisions_take_back_the_luck_of_a_choice_among_useless_blocks():
    labels, flattered, revised = np.arange(40) % 2, [], []
    for seed in range(25):
        comparison = compare(np.random.default_rng(seed).normal(size=(12, 40, 60)), labels)
        answers = comparison.answers(weights := comparison.choose_one())
        flattered.append(np.mean(answers == labels))
        positions, changed = comparison.revisions(weights, Comparison.choose_one)
        answers[positions] = changed
        revised.append(np.mean(answers == labels))
    assert np.mean(flattered) > 0.6
    assert np.mean(revised) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("strengths", "kept"), [((1, 1), 1), ((1, 0), 0)])
def test_a_near_tie_goes_to_the_cheaper_block_and_a_clear_lead_does_not(strengths, kept):
    labels = np.arange(200) % 4
    blocks = np.random.default_rng(0).normal(size=(2, 200, 300))
    blocks[:, :, :40] += np.multiply.outer(strengths, np.eye(4)[labels].repeat(10, axis=1))
    for order in (slice(None), slice(None, None, -1)):
        weights = compare(blocks[order], labels).choose_weights(1, np.array([8, 1])[order])
        assert weights[order].argmax() == kept


def test_the_only_block_that_sees_the_classes_is_not_drowned_among_few_images():
    rng, labels = np.random.default_rng(0), np.arange(12) % 2
    blocks = rng.normal(size=(11, 12, 300))
    blocks[4, :, :150] += labels[:, None]
    assert compare(blocks, labels).choose_weights()[4] > 0.75
    blocks[np.arange(11) != 4, :, :150] += labels[:, None]
    assert compare(blocks, labels).choose_weights().max() < 0.2


def test_a_narrow_block_is_kept_although_it_needs_little_weight():
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    narrow = rng.normal(size=(100, 4)) + np.outer(labels, [2, 0, 0, 0])
    comparison = compare([*rng.normal(size=(9, 100, 300)), narrow], labels)
    assert comparison.choose_weights(3, np.array([1] * 9 + [1000]))[-1] > 0
