"""How the library computes: compiled kernels that release the GIL, with threads around them."""

import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, Literal, TypeVar, cast

import numba
import numpy as np
import numpy.typing as npt
from joblib import effective_n_jobs
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from headstart.progress import steps

Array = npt.NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_KEPT_BYTES = 24 << 20
_limiting_blas = threading.Lock()
_every_core: ContextVar[int] = ContextVar("every_core", default=-1)
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
INNER_OPTIONS: Any = _OPTIONS | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}


def kernel(function: _Function, inline: Literal["never", "always"] = "never") -> _Function:
    """Compile a function once and cache it on disk, if there is anywhere to write.

    The cache does not notice edits to a callee in another file, so such a call needs
    `kernel_calling`. Sums may be reordered, which lets loops vectorise; NaN keeps its meaning.
    """
    jit = partial(numba.njit, function, nogil=True, inline=inline, **_OPTIONS)
    try:
        return cast(_Function, jit(cache=True))
    except RuntimeError:  # a read-only install with no writable home
        return cast(_Function, jit())


def kernel_calling(*modules: ModuleType) -> Callable[[_Function], _Function]:
    """A kernel that calls those of other files. Its name in the cache changes when they do."""
    source = b"".join(Path(str(module.__file__)).read_bytes() for module in modules)

    def compile_renamed(function: _Function) -> _Function:
        function.__qualname__ += f"_{zlib.crc32(source):x}"
        return kernel(function)

    return compile_renamed


def inline_kernel(function: _Function) -> _Function:
    """A kernel for an inner loop, where passing arrays to a call would cost more than the work."""
    return kernel(function, "always")


class remembered(Generic[_Result]):
    """`cached_property` without the lock by which, before Python 3.12, all instances take turns."""

    def __init__(self, method: Callable[[Any], _Result]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __get__(self, instance: Any, owner: object = None) -> _Result:
        if instance is None:
            return cast(_Result, self)
        value = vars(instance)[self._method.__name__] = self._method(instance)
        return value


def inner_kernel(function: _Function) -> _Function:
    """A part of other kernels, which allocates nothing and which Python cannot call.

    It costs nothing to call, since it counts no references, and is quick to compile.
    """
    return register_jitable(**INNER_OPTIONS)(function)


def map_threads(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    n_jobs: int | None,
    description: str,
) -> list[_Result]:
    """Apply a function to each item on `n_jobs` threads, and keep the items' order."""
    if len(items) == 1:
        return [function(items[0])]
    # Once glibc has freed a block this large, it keeps each item's memory for the next. Otherwise
    # it returns every few megabytes to the system, and faulting them back in outlasts the work.
    np.empty(_KEPT_BYTES, np.uint8)
    with steps(description, len(items)) as advance, serial_blas():

        def run(item: _Item) -> _Result:
            result = function(item)
            advance()
            return result

        workers = effective_n_jobs(_every_core.get() if n_jobs == -1 else n_jobs)
        if workers == 1:
            return [run(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(run, items))


@contextmanager
def limit_threads(n_jobs: int) -> Iterator[None]:
    """Within this block, work that asks for every core, as reading does, gets `n_jobs` threads."""
    token = _every_core.set(n_jobs)
    try:
        yield
    finally:
        _every_core.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: our matrices are small, and its threads would fight ours.

    Only the first caller sets and restores the limit. A second would take that limit for the
    original, and threadpoolctl may ignore a restore from another thread.
    """
    if not _limiting_blas.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting_blas.release()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
