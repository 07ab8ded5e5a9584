import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import bovw
from bovw.cli import main
from bovw.evaluation import conflict_warning, group_copies, suspects
from bovw.plots import write_audit_report


def scene(seed, side=96):
    """A picture that shares nothing with that of another seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (16, 16), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


SCENES = [scene(seed) for seed in range(24)]
COPIES = [
    cv2.resize(SCENES[0], (48, 48), interpolation=cv2.INTER_AREA),
    cv2.imdecode(cv2.imencode(".jpg", SCENES[1], [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 0),
    SCENES[2][10:90, 4:84],
    np.rot90(SCENES[3]),
    SCENES[4][4:90, 90:4:-1],
    SCENES[5] // 2,
]


def test_copies_are_grouped_however_they_were_changed():
    assert group_copies(SCENES + COPIES).tolist() == [*range(24), *range(6)]


def test_faint_copies_are_found_and_shared_black_corners_link_nothing():
    faint = [scene(seed) // 24 + 60 for seed in range(30, 34)]
    noisy = faint[0] + np.random.default_rng(0).integers(-5, 6, (48, 48)).repeat(2, 0).repeat(2, 1)
    turned = [np.asarray(Image.fromarray(one).rotate(20, expand=True)) for one in faint[2:]]
    groups = group_copies([*SCENES[:12], *faint[:2], *turned, np.uint8(noisy)])
    assert groups.tolist() == [*range(16), 12]


def test_drawings_of_one_kind_stay_apart(demo_train):
    assert group_copies(demo_train[0]).tolist() == list(range(48))


def test_different_objects_under_a_fixed_camera_stay_apart():
    shots = np.array([SCENES[0]] * 24)
    shots[:, 40:56, 40:56] = [scene(100 + seed, 16) for seed in range(24)]
    assert group_copies([*shots, shots[3]]).tolist() == [*range(24), 3]


def test_blank_images_and_single_images_stay_apart():
    assert group_copies([np.zeros((9, 9)), SCENES[0], np.zeros((9, 9))]).tolist() == [0, 1, 2]


def test_an_audit_without_labels_finds_copies_strangers_and_bad_files(tmp_path):
    stripes, missing = np.tile(np.uint8([0, 255]).repeat(4), (96, 12)), str(tmp_path / "no.png")
    result = bovw.audit([*SCENES, *COPIES[:5], stripes, np.full((9, 9), 7, np.uint8), missing])
    assert result.copies == [[n, 24 + n] for n in range(5)]
    assert result.outliers[0].path == 29
    assert [(one.path, one.blank) for one in result.unreadable] == [(30, True), (missing, False)]
    assert result.conflicts == result.suspect_labels == []
    write_audit_report(tmp_path / "audit.html", result)
    assert "image 24" in (tmp_path / "audit.html").read_text()


def test_labels_must_match_the_images():
    with pytest.raises(bovw.BovwError, match="24 images but 2 labels"):
        bovw.audit(SCENES, ["a", "b"])


@pytest.mark.parametrize("count", [90, 4500])
def test_wrong_labels_come_first_with_the_right_suggestion(count):
    truth = np.arange(count) % 3
    rows = np.random.default_rng(0).normal(size=(count, 12)) + 3 * np.eye(3).repeat(4, 1)[truth]
    labels = np.where(wrong := np.arange(count) % 20 == 0, (truth + 1) % 3, truth)
    doubts = suspects.rank_wrong_labels(rows, labels, np.arange(count))[: wrong.sum()]
    assert {one[:2] for one in doubts} == {(n, truth[n]) for n in np.flatnonzero(wrong)}


def test_a_label_that_the_other_shots_of_its_object_contradict_comes_first():
    objects = np.arange(40).repeat(4)
    rows, labels = np.random.default_rng(0).normal(size=(40, 12))[objects], objects % 2
    labels[9] = 1
    assert suspects.rank_wrong_labels(rows, labels, objects)[0][:2] == (9, 0)


def test_only_one_picture_under_two_labels_is_a_conflict():
    images, groups = [SCENES[0], SCENES[1], SCENES[2], COPIES[1]], [0, 1, 0, 1]
    assert conflict_warning(images, list("abcb"), groups) is None
    assert "such as 1 (b) and its copy 3 (d)" in conflict_warning(images, list("abcd"), groups)


def test_evaluate_knows_resaved_training_images_after_loading(demo_train, demo_test, tmp_path):
    bovw.save(bovw.make_model("fast").fit(*demo_train), tmp_path / "model.bovw")
    resaved = [tmp_path / f"{n}.jpg" for n in range(6)]
    for path, copy in zip(demo_train[0][::8], resaved, strict=True):
        Image.open(path).save(copy, quality=80)
    images, labels = demo_test[0] + resaved, demo_test[1] + demo_train[1][::8]
    result = bovw.evaluate(bovw.load(tmp_path / "model.bovw"), images, labels)
    assert result.seen_in_training.tolist() == [False] * 24 + [True] * 6


def test_the_commands_name_a_conflict_and_change_no_file(tiny_root, tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, arguments), "--quiet"])
        return capsys.readouterr()

    data, page = shutil.copytree(tiny_root / "train", tmp_path / "data"), tmp_path / "audit.html"
    leaf = min((data / "leaf").iterdir())
    copy = shutil.copy(leaf, data / "snail" / "a&b.png")
    before = {path: path.read_bytes() for path in data.rglob("*.*")}
    found = json.loads(run("audit", data, "--report", page, "--format", "json").out)
    assert found["conflicts"] == [{"paths": [str(leaf), str(copy)], "labels": ["leaf", "snail"]}]
    assert (str(copy), "leaf") in [(s["path"], s["suggested"]) for s in found["suspect_labels"]]
    assert {path: path.read_bytes() for path in data.rglob("*.*")} == before
    html = page.read_text()
    assert "snail/a&amp;b.png" in html
    assert str(tmp_path) not in html
    assert html.count("<img") >= 5
    trained = run("train", data, "--preset", "pixels", "-o", tmp_path / "model.bovw")
    assert "1 picture has conflicting labels" in trained.err


@pytest.mark.parametrize("preset", ["fast", "pixels"])
def test_evaluate_knows_copies_whose_fine_texture_is_gone(preset):
    grain = np.random.default_rng(0).normal(0, 12, (24, 96, 96))
    photos = np.uint8(np.array(SCENES) // 8 + 100 + grain)
    model = bovw.make_model(preset).fit(photos[:20], np.arange(20) % 2)
    smooth = [cv2.GaussianBlur(photo, (0, 0), 1.5) for photo in photos]
    images = [smooth[0], smooth[1][:, ::-1], np.rot90(smooth[2]), smooth[3] // 2, *smooth[20:]]
    result = bovw.evaluate(model, images, np.arange(8) % 2)
    assert result.seen_in_training.tolist() == [True] * 4 + [False] * 4
