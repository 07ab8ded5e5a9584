import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bovw import BovwError, UnreadableImageError
from bovw.images import as_images, check_files, content_hash, find_unreadable

PATHS = ["b.png", "a.png", "c.png"]


@pytest.mark.parametrize(
    "X",
    [
        PATHS,
        tuple(PATHS),
        iter(PATHS),
        np.array(PATHS),
        np.array(PATHS, object)[:, None],
        pd.Series(PATHS, index=[7, 0, 1]),
        pd.DataFrame({"path": PATHS}, index=list("xyz")),
    ],
)
def test_containers_are_indexed_by_position(X):
    images = as_images(X)
    assert (len(images), images[0], list(images[1:])) == (3, "b.png", PATHS[1:])


def test_nothing_is_copied():
    stack, descriptors = np.zeros((2, 8, 8), np.uint8), np.zeros((5, 128))
    assert np.shares_memory(as_images(stack)[1], stack)
    assert as_images(pd.Series([descriptors, stack[0]]))[0] is descriptors


@pytest.mark.parametrize(
    ("X", "advice"),
    [
        ("a.png", r"write \[path\].*load_dataset"),
        (Image.new("L", (8, 8)), r"Write \[image\]"),
        (np.zeros((8, 8)), r"write \[image\]"),
        (np.zeros((8, 8, 3)), r"write \[image\]"),
        ([], "at least one"),
        (np.array([]), "at least one"),
        (set(PATHS), "order of their labels"),
        (None, "in a list"),
        (pd.DataFrame({"path": PATHS, "label": PATHS}), "only the column"),
    ],
)
def test_mistakes_say_what_to_do(X, advice):
    with pytest.raises(BovwError, match=advice):
        as_images(X)


def test_missing_and_unreadable_files(tmp_path):
    good, empty, gone, lost = (tmp_path / f"{n}.png" for n in ("good", "empty", "gone", "lost"))
    Image.new("L", (8, 8)).save(good)
    empty.touch()
    images = [good, empty, np.zeros((8, 8)), gone, lost]
    check_files(images[:3])
    with pytest.raises(UnreadableImageError, match=r"gone\.png: there is no such file.*lost\.png"):
        check_files(images)
    faults = find_unreadable(images)
    assert list(faults) == [1, 3, 4]
    assert "empty.png: the file is empty" in str(faults[1])


def test_the_hash_is_the_start_of_sha256(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert content_hash(tmp_path / "a") == "ba7816bf8f01cfea"
    with pytest.raises(UnreadableImageError, match="no such file"):
        content_hash(tmp_path / "b")
