"""A progress bar on standard error, where that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from pockmark.system.parallel import Progress


@contextmanager
def stages() -> Iterator[Progress]:
    """Gives a function that begins a stage, and returns the one to call after each of its steps."""
    with Bar(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        redirect_stdout=sys.stdout.isatty(),  # rows print above the bar, but a pipe keeps its data
    ) as bar:
        task = bar.add_task("")

        def begin(name: str, total: int) -> Callable[[], None]:
            bar.reset(task, description=name, total=total)
            return lambda: bar.advance(task)

        yield begin


@contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each photo."""
    with stages() as begin:
        yield begin("", total)
