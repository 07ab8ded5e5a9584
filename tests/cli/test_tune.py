import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bovw
from bovw.cli import grids, main
from bovw.presets import PRESETS
from bovw.tuning import choices as built_in
from bovw.tuning import selection

SMALL = ["--grid", "n_words=8,16", "--grid", "max_descriptors=300", "--grid", "scales=(0.5,)"]


@pytest.fixture
def run(capsys, tiny_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_root / "train", "photos")

    def run(*arguments, command="tune", output="best.bovw"):
        with pytest.raises(SystemExit) as stop:
            main([command, "photos", "-o", output, "--quiet", *arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_winner_is_saved_as_train_would_build_it(run, demo_test):
    arguments = "--grid", "classifier=knn,nb", "--grid", "metric=l1,chi2", "--seed", "3"
    status, out, _ = run(*SMALL, *arguments, "--channels", "1", "--format", "json")
    report = json.loads(out)
    means = [row["mean"] for row in report["candidates"]]
    assert (status, len(means), means) == (0, 6, sorted(means, reverse=True))
    assert set(report["candidates"][0]["settings"]) <= set(report["train_options"])
    assert run(*report["train_options"], command="train", output="again.bovw")[0] == 0
    tuned, trained = (bovw.load(name) for name in ("best.bovw", "again.bovw"))
    assert list(tuned["encode"].channels) == [1]
    images = demo_test[0][::4]
    np.testing.assert_array_equal(tuned.predict_proba(images), trained.predict_proba(images))


def test_the_test_part_and_its_copies_are_kept_from_the_search_and_scored_once(run, monkeypatch):
    for path in list(Path("photos").glob("*/*.png")):
        Image.open(path).save(path.with_suffix(".jpg"))
    searched, tested = [], []
    fit, evaluate = bovw.PipelineSearchCV.fit, bovw.evaluate
    monkeypatch.setattr(
        bovw.PipelineSearchCV, "fit", lambda s, X, y: searched.append(X) or fit(s, X, y)
    )
    monkeypatch.setattr(
        selection, "evaluate", lambda m, X, y, **k: tested.append(X) or evaluate(m, X, y, **k)
    )
    status, out, err = run(*SMALL, "--top", "1")
    (seen,), (held,) = searched, tested
    assert (status, len(seen), len(held)) == (0, 24, 8)
    assert not {Path(path).stem for path in seen} & {Path(path).stem for path in held}
    assert "16 groups" in err
    assert "and 1 more" in out
    assert "on 8 images set aside" in out


def test_stated_groups_are_held_out_together(run):
    for path in sorted(Path("photos").glob("*/*.png")):
        path.rename(path.with_stem(f"{path.parent.name}{int(path.stem[-1]) // 2}-{path.stem}"))
    status, out, _ = run("--preset", "pixels", "--group-pattern", r"^(\w+)-", "--format", "json")
    report = json.loads(out)
    assert (status, report["groups"]) == (0, 8)
    assert (report["test"]["images"], report["test"]["groups"]) == (4, 2)


def test_tiny_classes_are_learned_but_not_tested(run, demo_root):
    for name, count in [("fish", 1), ("kite", 2)]:
        Path("photos", name).mkdir()
        for path in sorted((demo_root / "train" / name).iterdir())[:count]:
            shutil.copy(path, Path("photos", name))
    status, _, err = run(*SMALL, "--folds", "10")
    assert (status, err.count("Warning")) == (0, 1)
    assert "'fish', 'kite'" in err
    assert list(bovw.load("best.bovw").classes_) == ["fish", "kite", "leaf", "snail"]


def test_a_built_in_candidate_that_fails_is_passed_over(run, monkeypatch):
    small = {"encode__max_descriptors": 300, "encode__extractor__scales": (0.5,)}
    grid = [(None, small | {"encode__n_words": n_words}) for n_words in (999, 8)]
    monkeypatch.setattr(built_in, "BUILT_IN", {"dense": grid})
    status, out, err = run()
    assert (status, err.count("Warning")) == (0, 1)
    assert "n_words=999 needs" in err
    assert "n_words=8" in out
    assert "999" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grid", "n_wrods=8"], "Did you mean n_words"),
        (["--grid", "n_words"], "NAME=VALUE"),
        (["--grid", "n_words=,"], "no values"),
        (["--grid", "n_words=many"], "whole number"),
        (["--grid", "preset=dense,slow"], "'slow'"),
        (["--grid", "classifier=knn,tree"], "'tree'"),
        (["--preset", "slow"], "'slow'"),
        (["--test-size", "20"], "between 0 and 1"),
    ],
)
def test_mistakes(run, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out, Path("best.bovw").exists()) == (1, "", False)
    assert message in err


def test_the_built_in_grid_has_each_preset_as_it_comes():
    choices = grids.choices([], [], seed=0)
    for preset in PRESETS.keys() - {"pixels"}:
        assert repr(bovw.make_model(preset)) in [repr(choice.model) for choice in choices]
    assert {choice.preset for choice in grids.choices(["classic"], [], 0)} == {"classic"}


def test_commas_in_brackets_belong_to_one_value():
    choices = grids.choices([], ["scales=(1,0.5), (1,)"], seed=0)
    assert [choice.model["encode"].extractor.scales for choice in choices] == [(1, 0.5), (1,)]


def test_impossible_pairs_are_left_out():
    choices = grids.choices(["dense", "pixels"], ["classifier=nb,knn"], seed=0)
    pairs = [(choice.preset, choice.classifier) for choice in choices]
    assert pairs == [("dense", "nb"), ("dense", "knn"), ("pixels", "knn")]
