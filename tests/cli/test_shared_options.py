"""What the commands have in common: the data options, the overwrite rule and the help."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bovw
from bovw.cli import COMMANDS, main, work

QUICK = "--preset pixels -q"
PHOTO = "photos/leaf/leaf_000.png"


@pytest.fixture
def run(tiny_root, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_root / "test", "photos")

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.out + printed.err

    return run


@pytest.mark.parametrize(
    "line",
    [
        "train photos -o",
        "tune photos -o",
        "build-vocabulary photos -o",
        "index photos -o",
        f"explain model {PHOTO} -o",
        "evaluate model photos --report",
        "evaluate model photos --robustness-plot",
    ],
)
def test_no_command_replaces_a_file_that_it_did_not_make(run, line):
    run(f"train photos -o model {QUICK}")
    Path("thesis.pdf").write_text("years of work")
    assert "--force" in run(f"{line} thesis.pdf", 1)
    assert Path("thesis.pdf").read_text() == "years of work"


@pytest.mark.parametrize(
    "line", [f"train photos {QUICK} -o", "index photos -o", "evaluate model photos --report"]
)
def test_force_replaces_a_file_and_is_not_needed_again(run, line):
    run(f"train photos -o model {QUICK}")
    Path("out").write_text("notes")
    run(f"{line} out --force")
    assert Path("out").read_bytes() != b"notes"
    run(f"{line} out")


def test_a_forgotten_output_name_costs_no_photo(run):
    photos = sorted(Path("photos/leaf").iterdir())
    before = photos[0].read_bytes()
    run(f"build-vocabulary -o {' '.join(map(Path.as_posix, photos))}", 1)
    assert photos[0].read_bytes() == before


def test_the_data_options_reach_the_reader(run):
    rows = [f"{file.stem},{file.parent.name},{file.stem[-1]}" for file in Path().glob("*/*/*.png")]
    Path("tables").mkdir()
    Path("tables/m.csv").write_text("\n".join(["id,kind,split", *rows]))
    data = "tables/m.csv --images photos --label-column kind"
    assert "--split" in run(f"train {data} -o model {QUICK}", 1)
    assert "6 images of 2 classes" in run(f"train {data} --split 0,1,2 -o model {QUICK}")
    scores = run(f"evaluate model {data} --split 3 --format json -q")
    assert json.JSONDecoder().raw_decode(scores)[0]["images"] == 2


def test_a_file_that_vanishes_during_the_work_is_skipped(run, monkeypatch):
    def check_then_lose(*arguments, readable=work.readable):
        kept = readable(*arguments)
        Path(PHOTO).unlink(missing_ok=True)
        return kept

    monkeypatch.setattr(work, "readable", check_then_lose)
    printed = run(f"train photos -o model {QUICK} --skip-unreadable")
    assert ("leaf_000.png" in printed, "7 images" in printed) == (True, True)


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_in_a_label_file_is_skipped(run):
    os.mkfifo("pipe.png")
    paths, labels = bovw.load_dataset("photos")
    Path("m.csv").write_text("\n".join(["pipe.png,leaf", *map("{},{}".format, paths, labels)]))
    assert "Skipped pipe.png" in run(f"train m.csv -o model {QUICK} --skip-unreadable")
    assert "1 of 9" in run("predict model m.csv", 1)


def test_redirected_csv_is_utf8_under_any_locale(run):
    run(f"train photos -o model {QUICK}")
    shutil.copy(PHOTO, "猫é.png")
    command = [sys.executable, "-m", "bovw", "predict", "model", "猫é.png", "--format", "csv"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "猫é.png,leaf" in printed.decode("utf-8")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_flags_show_no_value_in_the_help(run, command):
    text = run(f"{command} --help")
    assert ("--help" in text, "<bool>" in text) == (True, False)
