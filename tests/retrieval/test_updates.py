import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from bovw import SIFT, BovwError, ImageIndex
from bovw.retrieval import Changes, entries


@pytest.fixture
def write(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, number):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scenes[number]).save(name)
        return str(Path(name).resolve())

    return write


@pytest.fixture
def index(write):
    for number, name in enumerate(["a/0.bmp", "a/1.bmp", "a/sub/2.bmp", "b/3.bmp"]):
        write(name, number)
    index = ImageIndex()
    index.update(["a", "b"])
    return index


def full(*names):
    return [str(Path(name).resolve()) for name in names]


def test_only_new_and_changed_files_are_described(index, write, features, monkeypatch):
    calls, extract = [], SIFT.extract
    monkeypatch.setattr(SIFT, "extract", lambda *given: calls.append(1) or extract(*given))
    assert index.update("a") == Changes()
    before = Path("a/0.bmp").stat()
    changed, added = write("a/0.bmp", 4), write("a/5.bmp", 5)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))  # same size, same date
    os.utime("a/1.bmp", (0, 0))
    shutil.rmtree("a/sub")
    assert index.update("a") == Changes([added], [changed], full("a/sub/2.bmp"), full("a/1.bmp"))
    assert index.update("a") == Changes()
    assert len(calls) == 2
    found = [[m.id for m in matches if m.verified] for matches in index.search(features[:6])]
    assert found == [[], full("a/1.bmp"), [], full("b/3.bmp"), [changed], [added]]


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_folder_that_is_away_loses_nothing(index, mount_point_stays):
    shutil.move("b", "away")
    if mount_point_stays:
        Path("b").mkdir()
    with pytest.raises(BovwError, match="Check the path"):
        index.update(["a", "b"])
    assert index.update("a") == Changes(unreachable=full("b/3.bmp"))
    assert len(index) == 4
    assert index.update("a", prune=True) == Changes(removed=full("b/3.bmp"))
    assert len(index) == 3


def test_a_disk_unmounted_inside_the_folder_loses_nothing(index, monkeypatch):
    with monkeypatch.context() as mounted:
        mounted.setattr(entries.os.path, "ismount", lambda path: path.name in ("sub", ""))
        index.fit(full("a/0.bmp", "a/1.bmp", "a/sub/2.bmp"))
    Path("a/sub/2.bmp").unlink()
    assert index.update("a") == Changes(unreachable=full("a/sub/2.bmp"))


def test_a_moved_folder_is_not_indexed_twice(index):
    shutil.move("b", "c")
    assert index.update("c") == Changes(added=full("c/3.bmp"), removed=full("b/3.bmp"))


def test_a_damaged_file_stops_the_update_unless_it_is_skipped(index, write):
    Path("a/bad.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    added = write("a/5.bmp", 5)
    with pytest.raises(BovwError, match=r"bad\.png"):
        index.update("a")
    assert len(index) == 4
    changes = index.update("a", skip_unreadable=True)
    assert (changes.added, list(changes.skipped)) == ([added], full("a/bad.png"))


def test_relative_paths_keep_their_meaning_in_another_folder(write, features, monkeypatch):
    first, second = write("x.bmp", 0), write("inner/x.bmp", 1)
    index = ImageIndex().fit([Path("x.bmp"), "./x.bmp"])
    monkeypatch.chdir("inner")
    index.add(["x.bmp", "../x.bmp"])
    best = [(matches[0].id, matches[0].path) for matches in index.search(features[:2])]
    assert best == [("x.bmp", first), (second, second)]
    assert index.remove(["../x.bmp"]).ids_ == [second]


def test_a_change_is_seen_where_ctime_is_the_time_of_creation(write, monkeypatch):
    def windows_stat(path, **options):
        status = os.stat(path, **options)  # noqa: PTH116
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**fields | {"st_ctime_ns": 1})

    monkeypatch.setattr(Path, "stat", windows_stat)
    monkeypatch.setattr(entries, "sys", SimpleNamespace(platform="win32"))
    index = ImageIndex().fit([write("a/0.bmp", 0), write("a/1.bmp", 1)])
    before, changed = Path("a/0.bmp").stat(), write("a/0.bmp", 2)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert index.update("a") == Changes(changed=[changed])
    assert index.update("a") == Changes()


def test_a_file_is_left_out_of_its_own_results_but_its_copy_is_not(index, write):
    index.add([write("copy.bmp", 0)])
    for region in (None, (20, 20, 180, 140)):
        [matches] = index.search(["./a/0.bmp"], k=2, region=region, exclude_self=True)
        assert [match.verified for match in matches] == [True, False]
        assert [matches[0].path] == full("copy.bmp")


def test_damage_is_skipped_under_a_final_vocabulary_and_keeps_the_old_entry(write):
    index = ImageIndex(n_words=8).fit([write("a/0.bmp", 0)])
    added = write("a/2.bmp", 2)
    for name in ("a/0.bmp", "a/1.bmp"):
        Path(name).write_bytes(b"BM")
    changes = index.update("a", skip_unreadable=True)
    assert (changes.added, list(changes.skipped)) == ([added], full("a/0.bmp", "a/1.bmp"))
    assert index.ids_ == full("a/0.bmp", "a/2.bmp")
    with pytest.raises(BovwError, match="None of the images"):
        ImageIndex().update(["a/0.bmp"], skip_unreadable=True)
