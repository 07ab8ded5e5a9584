import shutil
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pytest
from PIL import Image

import bovw
from bovw import ImageIndex
from bovw.retrieval import Changes
from bovw.retrieval.relocation import relocated

NAMES = ["photos/0.bmp", "photos/sub/1.bmp", "2.bmp"]


@pytest.fixture
def root(scenes, tmp_path):
    """Holds old/db/i.bovw, an index of the NAMES in old/ and of elsewhere/3.bmp."""
    root = tmp_path.resolve()
    paths = [*(root / "old" / name for name in NAMES), root / "elsewhere/3.bmp"]
    for path, scene in zip(paths, scenes, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene[:80, :80]).save(path)
    (root / "old/db").mkdir()
    bovw.save(ImageIndex().fit(paths), root / "old/db/i.bovw")
    return root


def paths_in(root, folder):
    return [*(str(root / folder / name) for name in NAMES), str(root / "elsewhere/3.bmp")]


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_an_index_follows_the_photos_that_came_with_it(root, transfer):
    transfer(root / "old", root / "deep/new")
    index, paths = bovw.load(root / "deep/new/db/i.bovw"), paths_in(root, "deep/new")
    assert [matches[0].path for matches in index.search(paths)] == index.ids_ == paths
    assert replace(index.update(paths), touched=[]) == Changes()


def test_changes_in_a_copy_concern_the_copy(root):
    shutil.copytree(root / "old", root / "new")
    paths = paths_in(root, "new")
    Path(paths[1]).unlink()
    changes = bovw.load(root / "new/db/i.bovw").update(root / "new/photos")
    assert (changes.added, changes.removed) == ([], [paths[1]])
    assert bovw.load(root / "old/db/i.bovw").ids_ == paths_in(root, "old")


def test_an_index_that_moves_alone_does_not_adopt_namesakes(root, scenes):
    (root / "new/photos").mkdir(parents=True)
    Image.fromarray(scenes[9][:80, :80]).save(root / "new/photos/0.bmp")  # of the same length
    shutil.move(root / "old/db", root / "new/db")
    assert bovw.load(root / "new/db/i.bovw").ids_ == paths_in(root, "old")


def test_an_index_that_does_not_say_where_it_was_finds_its_moved_photos(root):
    entries = bovw.load(root / "old/db/i.bovw").contents_.entries[:3]
    shutil.move(root / "old", root / "new")
    assert [e.path for e in relocated(entries, None, str(root / "new/db"))] == paths_in(
        root, "new"
    )[:3]


def test_an_index_from_windows_finds_its_photos(root):
    entries = bovw.load(root / "old/db/i.bovw").contents_.entries[:3]
    foreign = [
        entry._replace(path=str(PureWindowsPath("C:/work", name)))
        for entry, name in zip(entries, NAMES, strict=True)
    ]
    assert relocated(foreign, "C:\\work\\db", str(root / "old/db")) == entries
