"""Fixtures for every test. They are shared by the whole session: copy before you change one."""

import shutil

import pytest

import bovw


@pytest.fixture(scope="session")
def demo_root(tmp_path_factory):
    """A small demo set: six classes, with 8 training and 4 test images each, of 128 pixels."""
    return bovw.make_demo_dataset(tmp_path_factory.mktemp("demo"), n_train=8, n_test=4, size=128)


@pytest.fixture(scope="session")
def tiny_root(demo_root, tmp_path_factory):
    """Two of its classes, for tests that run whole presets."""
    root = tmp_path_factory.mktemp("tiny")
    for folder in ("train/leaf", "train/snail", "test/leaf", "test/snail"):
        shutil.copytree(demo_root / folder, root / folder)
    return root


@pytest.fixture(scope="session")
def demo_train(demo_root):
    """(paths, labels)"""
    return bovw.load_dataset(demo_root / "train")


@pytest.fixture(scope="session")
def demo_test(demo_root):
    """(paths, labels)"""
    return bovw.load_dataset(demo_root / "test")
