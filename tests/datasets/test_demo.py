import runpy
import sys
from pathlib import Path

import pytest

import bovw
from bovw.images import content_hash

ROOT = Path(__file__).parents[2]


def hashes(folder):
    return [content_hash(path) for path in sorted(folder.rglob("*.png"))]


def test_a_seed_fixes_the_pictures_and_no_two_are_alike(tmp_path):
    first, again, other = (
        hashes(bovw.make_demo_dataset(tmp_path / name, 2, 1, 32, random_state=seed))
        for name, seed in [("a", 0), ("b", 0), ("c", 1)]
    )
    assert first == again
    assert len({*first, *other}) == 2 * 6 * 3
    assert bovw.read_image(tmp_path / "a/test/fish/fish_000.png").shape == (32, 32, 3)


def test_an_existing_data_set_is_left_alone(tmp_path):
    (tmp_path / "test").mkdir()
    (tmp_path / "test" / "mine.png").write_text("mine")
    with pytest.raises(bovw.BovwError, match="exists already"):
        bovw.make_demo_dataset(tmp_path, 1, 1, 16)
    assert not (tmp_path / "train").exists()
    bovw.make_demo_dataset(tmp_path, 1, 1, 16, force=True)
    (tmp_path / "test" / "mine.png").unlink()
    assert bovw.make_demo_dataset(tmp_path, 1, 1, 16) == tmp_path  # its own pictures are no bar


@pytest.mark.parametrize("script", ["knn", "naive_bayes"])
def test_the_scripts_learn_the_demo_set(script, tiny_root, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script, str(tiny_root)])
    runpy.run_path(str(ROOT / "pipelines" / f"{script}.py"), run_name="__main__")
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if "accuracy" in line]
    assert [line[0] for line in lines] == ["classic", "dense"]
    assert all(float(line[-1].rstrip("%")) > 70 for line in lines)
