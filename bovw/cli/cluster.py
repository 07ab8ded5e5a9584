"""`--scheduler`: connecting to a Dask cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from bovw._errors import BovwError
from bovw.cli.output import note

_CONNECT_SECONDS = 5  # Dask's own 30 s is a long wait to learn of a typing mistake


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, once that has a worker."""
    try:
        from distributed import Client
    except ImportError as error:
        raise BovwError("--scheduler needs Dask. Install it: pip install distributed") from error
    if not address.strip():
        raise BovwError("--scheduler is empty. Give an address such as tcp://HOST:8786.")
    if not os.environ.get("BOVW_DEBUG"):  # it logs tracebacks for the faults that we report
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BovwError(
            f"{address}: no Dask scheduler answers there. Give the address that `dask scheduler` "
            "prints, such as tcp://HOST:8786."
        ) from error
    with client:
        if not client.nthreads():
            note(f"Waiting for a worker. Start one with: dask worker {address}")
            client.wait_for_workers(1)
        _check_installed(client)
        yield client


def _check_installed(client: Any) -> None:
    def has_bovw() -> bool:  # a local function is sent whole, so it runs without the package
        return find_spec("bovw") is not None

    found = {"the scheduler": client.run_on_scheduler(has_bovw)} | client.run(has_bovw)
    if lacking := [place for place, installed in found.items() if not installed]:
        raise BovwError(
            f"bovw is not installed on {lacking[0]}. Install this version of it on the scheduler "
            "and on every worker."
        )
