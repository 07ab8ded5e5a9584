import io
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from itertools import count, repeat

import cv2
import joblib
import numpy as np
import pytest

from bovw._errors import BovwError
from bovw._runtime import progress
from bovw._runtime import threads as threads_module
from bovw._runtime.progress import track
from bovw._runtime.threads import map_blocks, map_images, thread_count

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(threads_module, "_cpu_count", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def library_threads(_=None):
    blas = [library["num_threads"] for library in threads_module._libraries("blas").info()]
    return {cv2.getNumThreads(), *blas}


@pytest.fixture
def two_library_threads():
    before = cv2.getNumThreads()
    cv2.setNumThreads(2)
    blas = [library["num_threads"] for library in threads_module._libraries("blas").info()]
    threads_module._set_blas_threads(repeat(2))
    if library_threads() != {2}:
        pytest.skip("these builds of BLAS and OpenCV take no thread count")
    yield
    threads_module._set_blas_threads(blas)
    cv2.setNumThreads(before)


def test_all_cores_work_at_once_by_default():
    together = threading.Barrier(4, timeout=20)
    assert sorted(map_images(lambda _: together.wait(), range(4))) == [0, 1, 2, 3]
    assert sorted(map_blocks(lambda _: together.wait(), 4, 1)) == [0, 1, 2, 3]


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("length", [0, 1, 2, 1000])
def test_results_come_in_order(n_jobs, length):
    assert list(map_images(str, range(length), n_jobs)) == list(map(str, range(length)))
    blocks = map_blocks(range(length).__getitem__, length, 7, n_jobs)
    assert [number for block in blocks for number in block] == list(range(length))


def test_n_jobs_then_joblib_then_the_environment_decide(monkeypatch):
    assert [thread_count(n) for n in (None, -1, -2, -9, 6)] == [4, 4, 3, 1, 6]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert thread_count() == 2
    with joblib.parallel_config(n_jobs=3):
        assert (thread_count(), thread_count(1)) == (3, 1)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_bad_n_jobs_is_named(n_jobs):
    with pytest.raises(BovwError, match="n_jobs must be"):
        map_images(str, [1], n_jobs)


def test_outer_threads_start_no_more(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    with joblib.parallel_config(backend="threading", n_jobs=2):
        assert joblib.Parallel()(joblib.delayed(thread_count)(n) for n in (None, -1)) == [1, 1]
    assert list(map_images(thread_count, [None, 3])) == [1, 1]


def test_outer_processes_share_the_cores():
    shares = joblib.Parallel(2)(joblib.delayed(thread_count)() for _ in range(2))
    assert shares == [max(1, joblib.cpu_count() // 2)] * 2


def test_one_image_or_block_starts_no_pool():
    def thread(_):
        return threading.current_thread()

    assert list(map_images(thread, [1])) == map_blocks(thread, 9, 9) == [thread(None)]


def test_few_results_wait_for_a_slow_consumer():
    done = []
    results = map_images(done.append, range(10_000), 2)
    next(results)
    time.sleep(0.05)
    assert len(done) <= 8 * 32


@pytest.mark.usefixtures("two_library_threads")
class TestLibraryLimits:
    @pytest.mark.parametrize("n_jobs", [1, 2])
    def test_they_hold_inside_and_end_with_an_error(self, n_jobs):
        assert list(map_images(library_threads, range(3), n_jobs)) == [{1}] * 3
        with pytest.raises(ZeroDivisionError):
            list(map_images(lambda number: 1 / number, [1, 0, 2], n_jobs))
        assert library_threads() == {2}
        with pytest.raises(ZeroDivisionError):
            map_blocks(lambda rows: 1 / rows.start, 3, 1, n_jobs)
        assert library_threads() == {2}

    @pytest.mark.parametrize("label", [None, "Working"])
    def test_they_end_with_the_last_of_two_abandoned_calls(self, label):
        threads = set(threading.enumerate())
        first, second = (map_images(str, range(999), 2, label) for _ in range(2))
        next(first), next(second)
        del first
        assert library_threads() == {1}
        second.close()
        assert library_threads() == {2}
        assert set(threading.enumerate()) <= threads

    def test_another_thread_may_be_the_last_to_leave(self):
        first, second = (map_images(str, range(9), 1) for _ in range(2))
        with threads_module.ThreadPoolExecutor(1) as other:
            next(first), other.submit(next, second).result()
            first.close(), other.submit(second.close).result()
        assert library_threads() == {2}

    def test_they_survive_calls_from_many_threads(self):
        def call(_):
            return set().union(*map_images(library_threads, range(3)))

        with threads_module.ThreadPoolExecutor(4) as pool:
            assert list(pool.map(call, range(100))) == [{1}] * 100
        assert library_threads() == {2}

    @posix
    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    @pytest.mark.parametrize("in_a_call", [False, True])
    def test_a_forked_child_can_work(self, in_a_call):
        def blur(_=None):
            return cv2.GaussianBlur(np.full((600, 600), 7, np.uint8), (9, 9), 2).max()

        def work():
            assert list(map_images(blur, range(4))) == [7] * 4
            assert blur() == 7

        blur()  # starts OpenCV's threads, which the child will lack
        running = map_images(blur, range(99))
        if in_a_call:
            next(running)
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join(30)
        child.kill()
        assert child.exitcode == 0

    @posix
    def test_ctrl_c_stops_in_the_middle_of_a_batch(self):
        slow = count()

        def work(number):
            if number >= 1000:  # by now the batches are long
                if next(slow) == 0:
                    time.sleep(0.2)  # Python misses a signal that comes just as it starts to wait
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(0.1)

        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                list(map_images(work, range(2000), 2))
        finally:
            signal.signal(signal.SIGINT, before)
        assert next(slow) < 16
        assert library_threads() == {2}


def test_a_log_gets_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", count(0, 6).__next__)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert list(track("abcd", 4, "Reading")) == list(track("abcd", 4, None)) == list("abcd")
    assert capsys.readouterr() == ("", "Reading: 2/4, 0:00:12 left\nReading: 4/4 in 0:00:24\n")


def test_a_terminal_gets_one_bar_at_a_time(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    for _ in track("abc", 3, "[red]Outer"):
        assert list(track("xy", 2, "Inner")) == ["x", "y"]
    shown = terminal.getvalue()
    assert re.search(r"\[red\]Outer.*3/3.*\d:\d\d:\d\d", shown)
    assert "Inner" not in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")  # the cursor is back
