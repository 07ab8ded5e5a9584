"""Files that each release wrote must open, and give the same answers, in every later one."""

import json
import re
import runpy
from pathlib import Path
from zipfile import ZipFile

import pytest
from numpy.testing import assert_allclose

import bovw
from bovw.storage.table import TYPES

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("kept/*/*.bovw"))
answers = runpy.run_path(HERE / "make_kept_files.py")["answers"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_gives_its_recorded_answers(path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    images = sorted(path.parent.glob("*.png"))
    # Another processor or OpenCV may move a patch to a neighbouring word.
    assert_allclose(answers(bovw.load(path), images), expected, atol=0.03)


def test_every_storable_type_is_in_a_kept_file():
    kept = set()
    for path in FILES:
        with ZipFile(path) as archive:
            kept.update(re.findall(r'"type": "(\w+)"', archive.read("object.json").decode()))
    assert not TYPES.keys() - kept, "Add these to make_kept_files.py, and run it."
