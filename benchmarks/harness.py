"""Timing, peak memory and tables."""

import os
import pickle
import resource
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

ROOT = Path(__file__).parents[1]
CACHE = Path(os.environ.get("BENCHMARK_CACHE", ROOT / ".benchmark_cache"))
RESULTS = CACHE / "results"


def kept(measurement: Callable[..., Any], *arguments: Any, uses_bovw: bool = True) -> Any:
    """The call's result, saved for other sections and for `--resume` until bovw's code changes."""
    sources = sorted(ROOT.glob("bovw/**/*.py")) if uses_bovw else []
    call = f"{measurement.__module__}.{measurement.__name__}{arguments}".encode()
    file = RESULTS / sha256(call + b"".join(path.read_bytes() for path in sources)).hexdigest()
    if not file.exists():
        result = measurement(*arguments)
        print(*arguments, result, flush=True)
        RESULTS.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(result))
    return pickle.loads(file.read_bytes())


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = perf_counter()
    result = work(*arguments)
    return perf_counter() - began, result


def best_time(work: Callable[[], Any], repeats: int = 3) -> float:
    """The least of several runs, the first of which also warms up."""
    sleep(0.3)  # the threads of the library that ran last spin for a while
    return min(timed(work)[0] for _ in range(repeats + 1))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and the peak memory in GB, of a call that shares nothing with the others."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def _with_peak(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, float]:
    result = function(*arguments)
    if sys.platform == "linux":  # there, getrusage starts from the parent's peak
        status = Path("/proc/self/status").read_text()
        return result, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def percent(share: float | None) -> str:
    return "not run" if share is None else f"{share:.1%}"


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 0.995 else (1000 * seconds, "ms")
    return f"{value:.{0 if value >= 99.5 else 1 if value >= 2 else 2}f} {unit}"
