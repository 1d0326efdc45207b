"""The folder for what can be made again: quantised networks and TensorRT engines."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("POCKMARK_CACHE") or user_cache_path("pockmark"))


def cached(
    name: str, make: Callable[[], bytes], is_usable: Callable[[bytes], bool] = bool
) -> bytes:
    """The bytes kept under a name. They are made again if missing or damaged."""
    path = cache_folder() / name
    with contextlib.suppress(OSError):
        kept = path.read_bytes()
        if kept[:32] == sha256(kept[32:]).digest() and is_usable(kept[32:]):
            return kept[32:]
    data = make()
    with contextlib.suppress(OSError):  # a read-only home costs time, not results
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(sha256(data).digest() + data)
        os.replace(file.name, path)
    return data
