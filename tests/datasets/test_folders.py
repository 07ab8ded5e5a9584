from pathlib import Path

import pytest
from PIL import Image

from bovw import BovwError, load_dataset
from bovw.datasets import find_images


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2)).save(root / name, "PNG")
    return root


def listed(root, **options):
    paths, labels = load_dataset(root, **options)
    return [(Path(p).relative_to(root).as_posix(), c) for p, c in zip(paths, labels, strict=True)]


def test_images_are_kept_and_clutter_is_not(tmp_path):
    images = ["007/a.JPG", "007/deep/er/b.png", "007/no suffix", "007/wrong.txt", "猫/c.png"]
    clutter = [".git/a.png", "__MACOSX/007/a.png", "007/._a.JPG", "007/@eaDir/a.jpg", "猫/c.png~"]
    make(tmp_path, *images, *clutter, "007/Thumbs.db")
    for note in ("README.md", "007/notes.txt", "007/LICENSE"):
        (tmp_path / note).write_text("BMW photos, taken in the P1 car park")
    (tmp_path / "猫/d.CR2").write_bytes(b"\0raw")
    (tmp_path / "007/a.hdr").write_text("ENVI\nsamples = 2\n")
    assert listed(tmp_path) == [(name, name.split("/")[0]) for name in [*images, "猫/d.CR2"]]


def test_links_are_followed_without_loops_or_leaks(tmp_path):
    make(tmp_path, "set/a/real/1.png", "set/b/2.png", "store/more/3.png", "store/c/4.png")
    links = {
        "set/a/again": "set/a/real",
        "set/a/other class": "set/b",
        "set/a/root": "set",
        "set/a/above": ".",
        "set/a/real/up": "set/a",
        "set/b/more": "store/more",
        "store/more/up": "store",
        "set/b/5.png": "store/more/3.png",
        "set/b/broken.png": "gone.png",
        "set/c": "store/c",
        "set/self": "set",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    names = ["a/real/1.png", "b/2.png", "b/5.png", "b/broken.png", "b/more/3.png", "c/4.png"]
    assert listed(tmp_path / "set") == [(name, name[0]) for name in names]


def test_a_relative_path_that_leads_up(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, "a/1.png", "b/2.png") / "a")
    assert load_dataset("..")[1] == ["a", "b"]
    assert len(find_images("..")) == 2
    assert len(find_images(".")) == 1


@pytest.mark.parametrize(
    "splits",
    [
        ("train", "test"),
        ("Training", "Validation", "extra"),
        ("seg_train", "seg_test"),
        ("train2017", "val2017"),
        ("val", "test"),
        ("test",),
    ],
)
def test_splits_are_never_classes(tmp_path, splits):
    make(tmp_path, *(f"{split}/{label}/1.png" for split in splits for label in "ab"))
    with pytest.raises(BovwError, match="Pass one split"):
        load_dataset(tmp_path, min_classes=1)


def test_classes_may_look_like_splits(tmp_path):
    classes = ["bus", "test_tube", "train", "train_station", "valley"]
    assert load_dataset(make(tmp_path, *(f"{c}/1.png" for c in classes)))[1] == classes


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "there are no images here"),
        (["1.png", "2.png"], "in no class folder"),
        (["a/1.png"], r"only one class \('a'\)"),
        (["a/1.png", "b/2.png", "c/.hidden.png"], "c: this class folder has no images"),
        (["train/1.png", "test/2.png"], "splits"),
    ],
)
def test_layout_mistakes(tmp_path, names, message):
    with pytest.raises(BovwError, match=message):
        load_dataset(make(tmp_path, *names))


def test_a_test_set_may_hold_one_class(tmp_path):
    assert listed(make(tmp_path, "a/1.png"), min_classes=1) == [("a/1.png", "a")]


def test_an_image_outside_the_classes_is_reported(tmp_path):
    with pytest.warns(UserWarning, match=r"cover\.png"):
        assert len(listed(make(tmp_path, "a/1.png", "b/2.png", "cover.png"))) == 2


def test_find_images_takes_any_mix(tmp_path):
    make(tmp_path, "d/b.png", "d/in/a.png", "d/.c.png", "one", "listed.png")
    (tmp_path / "m.csv").write_text("File\nlisted.png\nd/b.png\n")
    found = find_images(tmp_path / name for name in ("one", "d", "m.csv", "gone.jpg"))
    names = ["one", "d/b.png", "d/in/a.png", "listed.png", "gone.jpg"]
    assert found == [str(tmp_path / name) for name in names]


@pytest.mark.parametrize("function", [load_dataset, find_images])
def test_sources_that_are_missing_or_empty(tmp_path, function):
    for source, message in (
        (tmp_path / "gone", "no such"),
        ("", "no such"),
        (tmp_path, "no images"),
    ):
        with pytest.raises(BovwError, match=message):
            function(source)


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("train/a train/b test1", r"train/ and test1/ must be the splits.*--split"),
        ("train/a train/b unlabelled", "train/ must be the splits"),
        ("cat dog test", "test: this looks like a split"),
        ("cat dog val/cat", "val: this looks like a split"),
        ("cat dog pets/cat pets/dog", "pets: .*second copy"),
        ("cat dog cat/old/cat cat/old/dog", "cat: .*second copy"),
        ("0 1 copy/0 copy/1", "copy: .*second copy"),
        ("1 1.0 2", "'1' and '1.0' look like one class"),
    ],
)
def test_ambiguous_layouts_name_the_cause(tmp_path, folders, message):
    with pytest.raises(BovwError, match=message):
        load_dataset(make(tmp_path, *(f"{folder}/1.png" for folder in folders.split())))


@pytest.mark.parametrize(
    "folders",
    [
        "control test",
        "invalid unsure valid",
        "test1 test2 test3",
        "control test1 test2",
        "1,000 1 10",
        "1/1 1/2 2/1 2/2",
        "0/1 0/2 1/7 2/8",
    ],
)
def test_layouts_that_only_seem_ambiguous(tmp_path, folders):
    labels = load_dataset(make(tmp_path, *(f"{name}/1.png" for name in folders.split())))[1]
    assert labels == [name.split("/")[0] for name in folders.split()]


def test_a_split_folder_is_chosen_by_name(tmp_path):
    make(tmp_path, "Train/a/1.png", "Train/b/2.png", "val/a/3.png", "test/a/4.png")
    assert [name for name, _ in listed(tmp_path, split="train,val")] == [
        "Train/a/1.png",
        "Train/b/2.png",
        "val/a/3.png",
    ]
    assert find_images(tmp_path, split="test") == [str(tmp_path / "test/a/4.png")]
