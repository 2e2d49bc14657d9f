"""How the library computes: compiled kernels that release the GIL, with threads around them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Literal, TypeVar, cast

import numba
import numpy.typing as npt
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from headstart.progress import steps

Array = npt.NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def kernel(function: _Function, inline: Literal["never", "always"] = "never") -> _Function:
    """Compile a function once and cache it on disk.

    The cache does not notice edits to a callee in another file, so a kernel calls only kernels of
    its own file. Sums may be reordered, which lets loops vectorise; NaN keeps its meaning.
    """
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    return cast(_Function, numba.njit(cache=True, nogil=True, inline=inline, **options)(function))


def inline_kernel(function: _Function) -> _Function:
    """A kernel for an inner loop, where passing arrays to a call would cost more than the work."""
    return kernel(function, "always")


def map_threads(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    n_jobs: int | None,
    description: str,
) -> list[_Result]:
    """Apply a function to each item on `n_jobs` threads, and keep the items' order."""
    if len(items) == 1:
        return [function(items[0])]
    with steps(description, len(items)) as advance, serial_blas():

        def run(item: _Item) -> _Result:
            result = function(item)
            advance()
            return result

        workers = effective_n_jobs(n_jobs)
        if workers == 1:
            return [run(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(run, items))


def serial_blas() -> AbstractContextManager[Any]:
    """Keep BLAS on one thread: our matrices are small, and its threads would fight ours."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
