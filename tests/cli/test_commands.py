import csv
import io
import json
import os
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bovw
from bovw._runtime.threads import thread_count
from bovw.cli import main, work
from bovw.storage import read_metadata

Done = namedtuple("Done", "status out err")
SMALL = ["--classifier", "knn", "--set", "n_words=24", "--quiet"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return Done(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def model(demo_root, tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "model.bovw"
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(demo_root / "train"), "-o", str(path), *SMALL])
    return path


@pytest.fixture
def photos(demo_root, tmp_path):
    """Two classes of four images, free to change."""
    for name in ("fish", "snail"):
        shutil.copytree(demo_root / "test" / name, tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_train_gives_the_library_s_model_and_records_its_images(model, demo_train, demo_test):
    ours = bovw.make_model("dense").set_params(encode__n_words=24).fit(*demo_train)
    saved = bovw.load(model)
    assert np.array_equal(saved.predict_proba(demo_test[0]), ours.predict_proba(demo_test[0]))
    assert repr(saved) == repr(ours)
    assert read_metadata(model)["training"]["paths"][0] == "beetle/beetle_000.png"


def test_predict_in_each_format(run, model, demo_root, demo_test):
    paths, saved = demo_test[0], bovw.load(model)
    labels, table = saved.predict(paths).tolist(), saved.predict_proba(paths)
    command = ["predict", model, demo_root / "test"]
    assert json.loads(run(*command, "--format", "json").out) == [
        {"path": path, "label": label, "probability": pytest.approx(row.max())}
        | {"status": answer.status, "novelty": pytest.approx(answer.novelty)}
        for path, label, row, answer in zip(
            paths, labels, table, bovw.predict(saved, paths), strict=True
        )
    ]
    rows = list(csv.DictReader(io.StringIO(run(*command, "--format", "csv", "--top", 2).out)))
    assert [float(row["probability"]) for row in rows[1::2]] == pytest.approx(np.sort(table)[:, -2])
    assert [line.split()[-4] for line in run(*command).out.splitlines()[1:]] == labels
    top = json.loads(run("predict", model, paths[0], "--top", 99, "--format", "json").out)[0]["top"]
    assert (len(top), top[0]["label"]) == (6, labels[0])


def test_predict_gives_a_bad_file_its_own_row(run, model, demo_test):
    good = demo_test[0][0]
    Path("cut.png").write_bytes(Path(good).read_bytes()[:500])
    done = run("predict", model, "cut.png", good, "gone.jpg", "--format", "json")
    cut, fine, gone = json.loads(done.out)
    assert (done.status, cut["label"], gone["label"]) == (1, None, None)
    assert "truncated" in cut["error"]
    assert fine["label"] == bovw.load(model).predict([good])[0]
    assert "2 of 3" in done.err


def test_predict_says_when_an_image_has_no_features(run, photos):
    run("train", photos, "-o", "m", "--preset", "classic", *SMALL)
    Image.new("L", (60, 60)).save("blank.png")
    done = run("predict", "m", "blank.png")
    assert (done.status, "no features" in done.out, "blank.png" in done.err) == (0, True, True)


def test_a_dead_camera_does_not_pass_silently(run, model, demo_test):
    Image.fromarray(np.random.default_rng(0).integers(0, 9, (128, 128), np.uint8)).save("dark.png")
    done = run("predict", model, "dark.png", demo_test[0][0], "--format", "csv")
    dark, fine = csv.DictReader(io.StringIO(done.out))
    assert (dark["status"], fine["status"], "1 unfamiliar" in done.err) == (
        "unfamiliar",
        "ok",
        True,
    )
    assert float(dark["novelty"]) > 1 > float(fine["novelty"])
    assert float(dark["probability"]) < 0.3
    assert run("predict", model, "dark.png", "--strict").status == 3
    assert run("predict", model, demo_test[0][0], "--strict").status == 0


def test_a_model_of_format_1_says_that_it_has_no_novelty(run, demo_test):
    old = Path(__file__).parents[1] / "storage" / "kept" / "0.1.0" / "fast.bovw"
    done = run("predict", old, demo_test[0][0], "--format", "json")
    (row,) = json.loads(done.out)
    assert (row["status"], row["novelty"], "no novelty" in done.err) == ("ok", None, True)


def test_train_ends_with_the_estimate_over_stated_groups(run, photos):
    options = ["--group-pattern", r"^(.+_00[01]|.+_00(?=[23]))", "--report", "r.html", *SMALL]
    facts = json.loads(run("train", photos, "-o", "m", *options, "--format", "json").out)
    held = bovw.evaluate_held_out(bovw.load("m"))
    assert held.groups[2] == held.groups[3] != held.groups[6]
    assert (facts["groups"], facts["balanced_accuracy"]) == (held.n_groups, held.balanced_accuracy)
    assert facts["balanced_accuracy_interval"] == list(held.balanced_accuracy_interval)
    assert "Held-out images" in Path("r.html").read_text("utf-8")
    assert (
        f"accuracy: {held.balanced_accuracy:.1%}" in run("train", photos, "-o", "m", *options).out
    )


def test_train_says_when_a_class_has_a_single_object(run, photos):
    options = ["--group-pattern", "(fish|snail_.*)", "--format", "json", *SMALL]
    done = run("train", photos, "-o", "m", *options)
    assert (done.status, json.loads(done.out)["balanced_accuracy"]) == (0, None)
    assert "'fish' has only a single object" in done.err


def test_targets_are_saved_and_their_price_is_printed(run, photos):
    done = run(
        "train", photos, "-o", "m", "--target-recall", "fish=0.9", "--max-error", 0.1, *SMALL
    )
    classifier = bovw.load("m")["classify"]
    assert (classifier.target_recall, classifier.max_error) == ({"fish": 0.9}, 0.1)
    assert f"{classifier.operating_point_.false_alarms[0]:.1%} false alarms" in done.out
    assert f"{classifier.operating_point_.answered:.1%} of the images are still" in done.out
    assert done.err.count("too few examples to promise a recall") == 1


def test_the_preset_follows_from_the_classifier_or_the_vocabulary(run, photos):
    run("build-vocabulary", photos, "-o", "v", "--words", 4, "--preset", "fast")
    for options, preset in [
        ([], "accurate"),
        (["--classifier", "nb"], "dense"),
        (["--classifier", "knn", "--vocabulary", "v"], "fast"),
    ]:
        run("train", photos, "-o", "m", "--set", "n_words=4", *options)
        assert read_metadata("m")["preset"] == preset


def test_evaluate_counts_training_images_and_unseen_labels(run, model, photos, demo_train):
    shutil.copy(demo_train[0][0], photos / "fish" / "renamed.png")
    (photos / "snail").rename(photos / "slug")
    done = run("evaluate", model, photos, "--format", "json")
    scores = json.loads(done.out)
    assert scores["accuracy"] == bovw.load(model).score(*bovw.load_dataset(photos))
    assert (scores["seen_in_training"], scores["unseen_label_images"]) == (1, 4)
    assert "trained on 1 of these 9" in done.err
    assert f"{scores['balanced_accuracy']:.1%}" in run("evaluate", model, photos).out


def test_a_model_of_integer_labels_is_evaluated_against_folder_names(run, photos):
    (photos / "fish").rename(photos / "02")
    (photos / "snail").rename(photos / "10")
    paths, labels = bovw.load_dataset(photos)
    nearest = bovw.make_model("pixels").set_params(classify__n_neighbors=1)
    bovw.save(nearest.fit(paths, list(map(int, labels))), "m")
    scores = json.loads(run("evaluate", "m", photos, "--format", "json").out)
    assert (scores["accuracy"], scores["classes"], scores["seen_in_training"]) == (1, [2, 10], 8)
    stress = json.loads(run("evaluate", "m", photos, "--robustness", "--format", "json").out)
    assert (stress["robustness"]["clean"], len(stress["robustness"]["curves"])) == (1, 7)


@pytest.mark.parametrize(("built", "trained"), [("classic", "dense"), ("fast", "classic")])
def test_a_vocabulary_overrides_any_preset(run, photos, built, trained):
    run("build-vocabulary", photos, "-o", "v", "--words", 9, "--preset", built)
    assert run("train", photos, "-o", "m", "--vocabulary", "v", "--preset", trained).status == 0
    given, used = bovw.load("v"), bovw.load("m")["encode"].vocabulary_
    assert used.extractor.same_as(given.extractor)
    assert np.array_equal(used.centres, given.centres)
    assert json.loads(run("info", "v", "--format", "json").out)["words"] == 9
    assert "conflicts" in run("train", photos, "-o", "m", "--vocabulary", "v", *SMALL).err
    assert "one of the inputs" in run("train", photos, "-o", "v", "--vocabulary", "v").err


@pytest.mark.parametrize(
    ("options", "rows", "test_views"),
    [
        (["--augment"], 32, "auto"),
        (["--test-views", "flips"], 8, "flips"),
        (["--augment", "--set", "operations=flip,crop", "--set", "n_views=2"], 24, "auto"),
    ],
)
def test_augmentation(run, photos, options, rows, test_views):
    run("train", photos, "-o", "m", *SMALL, "--set", "scales=1,", *options)
    saved = bovw.load("m")
    assert (len(saved.estimator_["classify"].labels_), saved.test_views) == (rows, test_views)
    assert not saved.estimator_["encode"].verbose
    assert "Augmented" in run("info", "m").out
    scores = json.loads(run("evaluate", "m", photos, "--format", "json").out)
    assert scores["accuracy"] == saved.score(*bovw.load_dataset(photos))


def test_skipping_keeps_labels_aligned(run, photos):
    (photos / "fish" / "a.png").write_bytes(b"")
    failed = run("train", photos, "-o", "m", *SMALL)
    assert (failed.status, Path("m").exists()) == (1, False)
    assert "a.png" in failed.err
    assert "--skip-unreadable" in failed.err
    options = ["--skip-unreadable", "--set", "n_neighbors=1"]
    assert "a.png" in run("train", photos, "-o", "m", *options, *SMALL).err
    scores = json.loads(run("evaluate", "m", photos, "--skip-unreadable", "--format", "json").out)
    assert (scores["images"], scores["accuracy"], len(scores["skipped"])) == (8, 1, 1)


def test_no_command_overwrites_its_input(run, photos):
    Path("list.csv").write_text(
        "path,label\nphotos/fish/fish_000.png,a\nphotos/snail/snail_000.png,b\n"
    )
    os.link(photos / "fish" / "fish_000.png", "alias")
    for command in ("train", "build-vocabulary"):
        for output in ("list.csv", "photos/snail/../snail/snail_000.png", "alias"):
            before = Path(output).read_bytes()
            assert "one of the inputs" in run(command, "list.csv", "-o", output).err
            assert Path(output).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train photos -o no/m", "does not exist"),
        ("train nowhere -o m", "no such file"),
        ("train gone.csv -o m", "gone.png"),
        ("train photos -o m --preset dens", "'dense'"),
        ("train photos -o m --set n_word=3", "Did you mean n_words"),
        ("train photos -o m --set n_words", "NAME=VALUE"),
        ("train photos -o m --set n_words=many", "whole number"),
        ("train photos -o m --preset dense --set scales=big", "scales"),
        ("train photos -o m --test-views all", "test_views"),
        ("train photos -o m --set metric=l1", "Add --preset dense"),
        ("train photos -o m --set pyramid_levels=2", "Add --preset dense"),
        ("train photos -o m --target-recall fish", "LABEL=SHARE"),
        ("train photos -o m --target-recall cod=0.9", "'fish', 'snail'"),
        ("train photos -o m --target-recall fish=98", "below 1"),
        ("train photos -o m --max-error 2", "below 1"),
        ("train photos -o m --report m", "same file"),
        ("build-vocabulary photos -o v --preset pixels", "no vocabulary"),
        ("predict words photos", "holds a vocabulary"),
        ("predict rows photos", "not images"),
        ("info gone.csv", "not a bovw file"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(run, photos, arguments, message, monkeypatch):
    Path("gone.csv").write_text("path,label\nphotos/fish/fish_000.png,a\ngone.png,b\n")
    bovw.save(bovw.Vocabulary([[1.0]]), "words")
    bovw.save(bovw.NaiveBayes().fit([[1], [2]], [0, 1]), "rows")
    monkeypatch.setattr(bovw.DenseSIFT, "extract", None)
    done = run(*arguments.split())
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert message in done.err


def test_info(run, model):
    facts = json.loads(run("info", model, "--format", "json").out)
    assert (facts["kind"], facts["words"], facts["training_images"]) == ("model", 24, 48)
    assert "beetle, fish" in run("info", model).out


def test_jobs_sets_the_threads():
    with work.workers(3):
        assert thread_count() == 3


def test_the_demo_shows_both_pipelines_learning(run, tiny_root, monkeypatch):
    monkeypatch.setattr(bovw, "make_demo_dataset", lambda folder, force: tiny_root)
    lines = [line.split() for line in run("demo").out.splitlines() if "%" in line]
    scores = {line[0]: float(line[-3].rstrip("%")) for line in lines}
    assert list(scores) == ["pixels", "classic", "dense"]
    assert min(scores["classic"], scores["dense"]) > 70


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("train --classifier knn --set metric=far", "metric"),
        ("train --classifier nb --set alpha=-1", "alpha"),
        ("train --preset dense --augment --set tf=cube", "tf"),
        ("tune --grid classifier=knn --grid metric=l1,far", "metric"),
    ],
)
def test_a_bad_value_of_a_late_step_is_found_before_encoding(
    run, photos, monkeypatch, arguments, named
):
    for method in ("fit", "fit_transform"):
        monkeypatch.setattr(bovw.BagOfWords, method, lambda *_, **__: pytest.fail("encoded"))
    done = run(*arguments.split(), photos, "-o", "model.bovw")
    assert done.status == 1
    assert named in done.err


def test_info_gives_each_member_of_a_union_a_line(run, photos):
    members = [(name, bovw.BagOfWords(bovw.DenseSIFT(step=12), 8)) for name in ("one", "two")]
    model = bovw.make_model("dense").set_params(encode=bovw.EncoderUnion(members))
    bovw.save(model.fit(*bovw.load_dataset(photos)), "union.bovw")
    steps = json.loads(run("info", "union.bovw", "--format", "json").out)["steps"]
    assert list(steps) == ["encode", "encode.one", "encode.two", "weight", "classify"]
    assert "BagOfWords" in steps["encode.one"]
    assert "BagOfWords" not in steps["encode"]
