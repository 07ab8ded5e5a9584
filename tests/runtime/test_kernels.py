"""The cache of compiled kernels. A kernel that is defined again stands for a new process."""

import errno
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching

import bovw
from bovw._runtime.kernels import kernel


@pytest.fixture
def define(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    source = tmp_path / "scaling.py"
    source.write_text("def scale(number):\n    return FACTOR * number\n")

    def define(factor=2):
        scope = {"FACTOR": factor, "__name__": "builtins"}
        exec(compile(source.read_text(), source, "exec"), scope)
        return kernel(scope["scale"])

    return define


def comes_from_the_cache(scale):
    assert scale(21) == 42
    return bool(scale.stats.cache_hits)


def test_a_kernel_is_compiled_once_and_again_when_an_imported_constant_changes(define):
    assert [comes_from_the_cache(define()) for _ in range(2)] == [False, True]
    assert define(factor=3)(21) == 63


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_a_damaged_file_is_replaced(define, tmp_path, suffix, kept_share):
    define()(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(path, int(kept_share * path.stat().st_size))
    assert [comes_from_the_cache(define()) for _ in range(2)] == [False, True]


def test_the_code_of_another_signature_is_not_used(define, tmp_path):
    scale = define()
    scale(1), scale(0.5)
    shutil.copy(*sorted(tmp_path.rglob("*.nbc")))
    assert define()(0.25) == 0.5


def test_a_full_disk_is_no_error_even_with_a_damaged_index(define, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    define()(1)
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr(os, "replace", refuse)
    assert not comes_from_the_cache(define())
    assert define(factor=3)(21) == 63


def test_kernels_work_where_no_cache_folder_is_writable(define, monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    scale = define()
    assert (scale(21), scale.stats.cache_path) == (42, None)


PROBE = """
import numpy as np
from bovw._runtime.kernels import kernel
from bovw._runtime.simd import load, total
from bovw.helper import offset

@kernel
def probe(values):
    return total(load(values, 0, 4) + 1) + offset()

print(probe(np.ones(4, np.float32)))
"""
HELPER = "from bovw._runtime.kernels import kernel\n@kernel\ndef offset():\n    return 100\n"


def test_a_change_to_the_vector_operations_or_to_a_called_kernel_takes_effect(tmp_path):
    package = tmp_path / "bovw"
    shutil.copytree(Path(bovw.__file__).parent / "_runtime", package / "_runtime")
    for name, text in {"__init__": "", "probe": PROBE, "helper": HELPER}.items():
        (package / f"{name}.py").write_text(text)

    def answer_after(name, old, new):
        (package / name).write_text((package / name).read_text().replace(old, new))
        command = [sys.executable, "-B", "-c", "import bovw.probe"]
        return float(subprocess.check_output(command, cwd=tmp_path))

    assert answer_after("helper.py", "", "") == 108
    assert answer_after("_runtime/simd.py", 'add, "fadd"', 'add, "fsub"') == 100
    assert answer_after("helper.py", "100", "200") == 200


def test_without_the_compiler_the_answers_are_the_same(tmp_path):
    script, out = Path(__file__).with_name("every_stage.py"), tmp_path / "answers.npz"
    subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", script, out],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        check=True,
    )
    with np.load(out) as plain:
        for name, compiled in runpy.run_path(script)["answers"]().items():
            np.testing.assert_allclose(plain[name], compiled, atol=2e-3, err_msg=name)
