"""Finds and reads photo files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pockmark.errors import PhotoError, UsageError
from pockmark.limits import check_file_size

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp"}
    | {".heic", ".heif", ".hif"}
)

# Ends the name of a photo that `--out` drew on, which must not be counted as a new one.
DRAWN_SUFFIX = ".marks.jpg"

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


@dataclass(frozen=True)
class PhotoFile:
    path: Path
    source: str


def find_photos(paths: Iterable[str | os.PathLike[str]]) -> list[PhotoFile]:
    """Every photo named or in a folder named, once, with its path below their common folder."""
    given = [Path(os.path.abspath(path)) for path in paths]
    found: dict[Path, None] = {}
    for path in given:
        if not path.exists():
            raise UsageError(f"no such file or folder: {path}")
        found.update(dict.fromkeys(_walk(path, set()) if path.is_dir() else [path]))
    if not found:
        return []
    folders = {path if path.is_dir() else path.parent for path in given}
    if len({folder.drive for folder in folders}) > 1:
        return [PhotoFile(path, path.as_posix().replace(":", "").lstrip("/")) for path in found]
    root = os.path.commonpath(list(folders))
    return [PhotoFile(path, path.relative_to(root).as_posix()) for path in found]


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir(), key=_natural_order)
    except OSError as error:
        raise UsageError(f"cannot list {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            if entry.resolve() not in visited:
                yield from _walk(entry, visited)
        elif entry.suffix.lower() in PHOTO_SUFFIXES and not entry.name.endswith(DRAWN_SUFFIX):
            yield entry


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Puts `p2` before `p10`."""
    parts = re.split(r"([0-9]+)", path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def read_photo(path: Path) -> bytes:
    try:
        check_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise PhotoError(f"the file cannot be read: {error.strerror}") from error
