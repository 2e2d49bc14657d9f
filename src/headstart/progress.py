"""Progress bars, which long work reports to and which are drawn only on request."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

_Item = TypeVar("_Item")
_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw progress bars for the work that is done inside a `with` block.

    The bars go to standard error, and vanish when the work ends. They are drawn only in a terminal
    or a notebook, so a log stays clean.

    Returns
    -------
    context manager
        It gives no value.

    Examples
    --------
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(50, 50)  # simulated
    >>> model = hs.LearnedPriorLogistic(task="task")
    >>> with hs.show_progress():
    ...     model = model.fit(pixels[["task", "x", "y"]], pixels["label"])
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield  # even a disabled display prints a blank line in older versions of rich
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def steps(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Open a bar, and yield the function that advances it. Any thread may call that."""
    display = _display.get()
    if display is None:
        yield lambda: None
        return
    bar = display.add_task(description, total=total)
    try:
        yield partial(display.advance, bar)
    finally:
        display.remove_task(bar)


def tracked(items: Sequence[_Item], description: str) -> Iterator[_Item]:
    with steps(description, len(items)) as advance:
        for item in items:
            yield item
            advance()
