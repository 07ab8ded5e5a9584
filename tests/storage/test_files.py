import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bovw import BovwError
from bovw.storage import atomic_write, check_writable, locked

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and permissions")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "file").write_text("old")
    return tmp_path / "file"


def write(path, content, fault=None):
    with atomic_write(path) as file:
        file.write(content)
        if fault:
            raise fault


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_fault_leaves_the_old_file_and_no_litter(old, fault):
    with pytest.raises(type(fault)):
        write(old, b"new", fault)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_the_old_file_stands_until_the_new_one_is_whole(old):
    with atomic_write(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_text() == "old"
    assert old.read_text() == "new"


@posix
def test_links_and_permissions_are_kept(old):
    old.chmod(0o600)
    (link := old.with_name("link")).symlink_to(old)
    write(link, b"new")
    assert (link.is_symlink(), old.read_text(), old.stat().st_mode & 0o777) == (True, "new", 0o600)


@posix
def test_a_new_file_gets_the_usual_permissions(old):
    write(new := old.with_name("n" * 250), b"")
    assert new.stat().st_mode == old.stat().st_mode


@posix
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no/file", "does not exist"),
        (".", "a folder"),
        ("pipe", "no ordinary"),
        ("n" * 300, "long"),
    ],
    ids=range(4),
)
def test_places_that_cannot_be_written(tmp_path, name, message):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BovwError, match=message):
        check_writable(tmp_path / name)


def test_locked_updates_are_not_lost(old):
    def append(_):
        with locked(old):
            before = old.read_bytes()
            time.sleep(0.01)
            write(old, before + b"+")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(6)))
    assert old.read_text() == "old++++++"
