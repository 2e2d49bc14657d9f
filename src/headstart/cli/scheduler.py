"""Reach a Dask scheduler, or start one. Dask is an extra, so it loads late."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

import pyarrow as pa
from joblib import effective_n_jobs

from headstart.cli.printing import note
from headstart.errors import InputError


def require_dask() -> None:
    try:
        import_module("headstart.cluster")
    except ImportError as error:
        raise InputError(str(error)) from error


@contextmanager
def connected(address: str, jobs: int) -> Iterator[None]:
    from distributed import Client, KilledWorker, LocalCluster

    with ExitStack() as stack:
        if address == "local":
            local = LocalCluster(
                n_workers=effective_n_jobs(jobs),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(local).scheduler_address
        try:
            client = stack.enter_context(Client(address))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a scheduler at {address!r}: {error}") from error
        if not client.nthreads():
            note(f"note: The scheduler at {address} has no workers yet. Waiting for one.")
        try:
            yield
        except KilledWorker as error:
            raise InputError(
                "Workers kept dying on one partition. Give them more memory, or use smaller files."
            ) from error
        except pa.ArrowException as error:
            raise InputError(f"The Parquet files are damaged or do not match ({error}).") from error
