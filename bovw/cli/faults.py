"""What surrounds every command: errors as one message, warnings, Ctrl-C and a closed pipe."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, wraps
from typing import Any, NoReturn

from bovw._errors import UnreadableImageError
from bovw.cli.output import note, warn

_GRACE_SECONDS = 1.0


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with its mistakes reported on standard error and not as tracebacks."""

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            _load_dependencies()
            with warnings.catch_warnings(), _compile_notice():
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                command(**options)
            sys.stdout.flush()
        except KeyboardInterrupt:
            note("Stopped.")
            sys.exit(130)
        except BrokenPipeError:
            _drop_output()
            sys.exit(141)
        except (ValueError, OSError, MemoryError) as error:  # scikit-learn's are ValueErrors too
            if os.environ.get("BOVW_DEBUG"):
                raise
            note(f"Error: {_describe(error, options)}")
            if isinstance(error, OSError) and error.filename is None:
                _drop_output()
            sys.exit(1)

    return run


def restarting(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, begun again if an image is lost after `--skip-unreadable` has checked them all.

    A fit reads the images several times, and their labels, groups and hashes go by position, so no
    image can be dropped halfway. The command must print and write nothing until it has read them.
    """

    @wraps(command)
    def run(**options: Any) -> None:
        lost = set()
        while True:
            try:
                return command(**options)
            except UnreadableImageError as error:
                if not options["skip_unreadable"] or str(error) in lost:
                    raise  # the same fault again is one that the check cannot see
                lost.add(str(error))
                warn(f"starting again without a file that changed during the work. {error}")

    return run


@cache
def _load_dependencies() -> None:
    """Keep the collector from searching their objects, at the start and at the exit.

    That would be a fifth of a short run.
    """
    gc.disable()
    try:
        import numba  # noqa: F401
        import sklearn.pipeline  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)


def _describe(error: Exception, options: dict[str, Any]) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer images, fewer words, or a lower --jobs."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'input or output failed'}: {error.strerror}."
    if isinstance(error, UnreadableImageError) and options.get("skip_unreadable") is False:
        return f"{error} To go on without such files, pass --skip-unreadable."
    return str(error)


def _drop_output() -> None:
    """Python would try to flush standard output again as it exits, and complain."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _compile_notice() -> AbstractContextManager[Any]:
    from numba.core import event

    say_once = cache(lambda: note("Compiling for this processor, which takes a few seconds."))

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:  # not called for a kernel that is in the cache
            say_once()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


def stop_promptly() -> None:
    """On Ctrl-C or a kill, tidy up, but do not wait long for threads that are still busy."""

    def leave() -> NoReturn:
        if sys.stderr.isatty():
            os.write(2, b"\x1b[?25h\n")  # the cursor, which a progress bar hides
        os._exit(130)

    def interrupt(*_: object) -> NoReturn:
        deadline = threading.Timer(_GRACE_SECONDS, leave)
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as it is in a background job
            signal.signal(number, interrupt)
