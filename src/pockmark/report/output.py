"""Writes an export to a file or to standard output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pockmark.errors import UsageError
from pockmark.inputs.files import STORE_FILES


@contextmanager
def opened(out: Path | None) -> Iterator[IO[bytes]]:
    """Opens the place. A failed export leaves an earlier one as it was."""
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if out.name.startswith(STORE_FILES):
        raise UsageError("--out names a store's own database")
    if out.exists() and not out.is_file():  # a pipe or a device must not be replaced
        with out.open("wb") as file:
            yield file
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(out)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from error
    finally:
        partial.unlink(missing_ok=True)
