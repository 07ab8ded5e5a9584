import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

import bovw

SCRIPTS = Path(__file__).parents[2] / "pipelines"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return bovw.make_demo_dataset(tmp_path_factory.mktemp("tiny"), n_train=4, n_test=2, size=96)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        """The numbers that end each printed line, by the line's label."""
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        lines = re.findall(r"^(\S.*?)((?: +[\d.]+%?)+)$", capsys.readouterr().out, re.M)
        return {label: [float(n.strip("%")) for n in numbers.split()] for label, numbers in lines}

    return run


def test_words_beat_pixels_and_three_copies_lie_equally_far(run, tiny, tmp_path):
    table = run("pixels_and_words.py", tiny, "--plot", tmp_path / "copies.png")
    assert table["words"][-1] > table["pixels"][-1]
    assert len(table["words, whitened"]) == len(table["pixels, whitened"]) == 4
    assert table["shifted"][0] > 0
    assert table["boxed"] + table["tinted"] == pytest.approx(table["shifted"] * 2, abs=1)
    with Image.open(tmp_path / "copies.png") as picture:
        assert picture.width > picture.height


def test_every_augmented_model_beats_chance(run, tiny):
    table = run("augmentation.py", tiny)
    assert len(table) == 4
    assert all(score > 100 / 3 for (score,) in table.values())


def test_robustness_compares_three_models(run, tiny, tmp_path):
    table = run("robustness.py", tiny, "--images", 6, "--plot", tmp_path / "curves.svg")
    pixels, _, dense = table["clean"]
    assert dense > pixels
    assert "Occlusion" in (tmp_path / "curves.svg").read_text()


def test_inspection_sends_a_failed_camera_to_a_person(tiny_root, capsys):
    runpy.run_path(str(SCRIPTS / "inspection.py"))["inspect"](tiny_root)
    printed = capsys.readouterr().out
    assert "'lens cap on' is blank" in printed
    assert "'static' is unfamiliar" in printed
    assert int(re.search(r"Judged (\d+)", printed)[1]) >= 4
