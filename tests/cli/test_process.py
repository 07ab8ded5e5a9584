"""What only a real process shows: imports, signals, pipes and a full disk."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import bovw
from bovw.cli.faults import guarded

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def program(setup, *arguments):
    code = f"{setup}\nfrom bovw.cli import main\nmain()"
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], **PIPES)


@pytest.mark.parametrize(
    "start", [["-m", "bovw"], [Path(__file__).parents[2] / "vocab" / "build_vocabulary.py"]]
)
def test_help_imports_no_numeric_stack(start):
    done = subprocess.run([sys.executable, "-X", "importtime", *start, "--help"], **PIPES)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "build-vocabulary" in done.stdout) == (0, True)
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "sklearn", "cv2", "numba", "PIL"}


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(lambda: 1), numba.njit(lambda: 2)
    for notices in (1, 0):
        guarded(lambda: first() + second())()
        assert capsys.readouterr().err.count("Compiling") == notices


@posix
def test_a_closed_pipe_ends_quietly(tmp_path):
    bovw.save(bovw.Vocabulary([[1.0]]), tmp_path / "words")
    with program("", "info", tmp_path / "words") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@posix
def test_a_full_disk_leaves_the_old_model(demo_root, tmp_path):
    (output := tmp_path / "model").write_text("old")
    limit = (
        "import resource, bovw; save = bovw.save\n"
        "bovw.save = lambda *a, **k: "
        "(resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)), save(*a, **k))"
    )
    process = program(
        limit, "train", demo_root / "test", "-o", output, "--preset", "pixels", "--force"
    )
    assert "earlier file is intact" in process.communicate()[1]
    assert (process.returncode, output.read_text()) == (1, "old")
    assert list(tmp_path.iterdir()) == [output]


@posix
def test_ctrl_c_does_not_wait_for_a_stuck_worker(demo_root, tmp_path):
    (output := tmp_path / "model").write_text("old")
    stuck = (
        "import os, signal, time, bovw; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "bovw.DenseSIFT.extract = lambda *_: (os.write(1, b'busy\\n'), time.sleep(300))"
    )
    with program(
        stuck, "train", demo_root / "test", "-o", output, "--jobs", 2, "--force"
    ) as process:
        try:
            assert process.stdout.readline() == "busy\n"
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert (process.returncode, output.read_text()) == (130, "old")
