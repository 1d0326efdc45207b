"""Finds and reads photo files."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pockmark.errors import PhotoError, UsageError
from pockmark.schema.limits import check_file_size
from pockmark.schema.names import group_views

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp"}
    | {".heic", ".heif", ".hif"}
)

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"})

# Ends the name of a photo that `--out` drew on, which must not be counted as a new one.
DRAWN_SUFFIX = ".marks.jpg"
# A folder with one of these in it is a store, whose photos have been counted.
STORE_FILE, DATABASE_URL_FILE = STORE_FILES = ("pockmark.sqlite", "pockmark.postgres")

# Recycle bins, snapshots and thumbnails: of macOS, Windows, Synology, QNAP, Samba and NetApp.
_SYSTEM_FOLDER = re.compile(
    r"__MACOSX|System Volume Information|RECYCLER|lost\+found|Network Trash Folder"
    r"|[#@$~](?:recycle(?:\.bin|bin)?|(?:recently-|share)?snap(?:shots?)?|eaDir|__thumb|GMT-.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PhotoFile:
    path: Path
    source: str
    other_views: tuple["PhotoFile", ...] = ()  # of the same plot

    @property
    def views(self) -> tuple["PhotoFile", ...]:
        return (self, *self.other_views)


def find_photos(
    paths: Iterable[str | os.PathLike[str]], suffixes: frozenset[str] = PHOTO_SUFFIXES
) -> list[PhotoFile]:
    """Every photo named or in a folder named, once, with its path below their common folder."""
    given = [Path(os.path.abspath(path)) for path in paths]
    found: dict[Path, None] = {}
    for path in given:
        if not path.exists():
            raise UsageError(f"no such file or folder: {path}")
        below = [""]
        if path.is_dir():
            below = [name for name, _ in walk_photos(path, _refuse, suffixes)]
        found.update(dict.fromkeys(path / name for name in sorted(below, key=natural_order)))
    if not found:
        return []
    folders = {path if path.is_dir() else path.parent for path in given}
    if len({folder.drive for folder in folders}) > 1:
        return [PhotoFile(path, path.as_posix().replace(":", "").lstrip("/")) for path in found]
    root = os.path.commonpath(list(folders))
    return [PhotoFile(path, path.relative_to(root).as_posix()) for path in found]


def find_plots(paths: Iterable[str | os.PathLike[str]]) -> list[PhotoFile]:
    """Like `find_photos`, with videos, and with the views of each plot together."""
    files = find_photos(paths, PHOTO_SUFFIXES | VIDEO_SUFFIXES)
    plots = group_views([file.source for file in files])
    return [replace(files[at], other_views=tuple(files[o] for o in rest)) for at, *rest in plots]


def _refuse(fault: str) -> None:
    raise UsageError(fault)


def walk_photos(
    folder: Path, on_fault: Callable[[str], None], suffixes: frozenset[str] = PHOTO_SUFFIXES
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each photo's path below a folder, in no order. Hidden files and stores are passed over."""
    visited, waiting = set(), deque([("", str(folder))])
    while waiting:
        prefix, path = waiting.popleft()
        if (real := os.path.realpath(path)) in visited:
            continue
        visited.add(real)
        try:
            entries = list(os.scandir(path))
        except OSError as error:
            on_fault(f"cannot list {path}: {error.strerror}")
            continue
        if prefix and any(entry.name in STORE_FILES for entry in entries):
            continue
        for entry in entries:
            name = entry.name
            if (
                name.startswith(".")
                or _SYSTEM_FOLDER.fullmatch(name)
                or name.endswith(DRAWN_SUFFIX)
            ):
                continue
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                # Links go last, so that a folder is known by its own name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(
                    (f"{prefix}{name}/", entry.path)
                )
            elif os.path.splitext(name)[1].lower() in suffixes:
                yield prefix + name, entry


def natural_order(path: str) -> tuple[list[str | int], str]:
    """Puts `p2` before `p10`."""
    parts = re.split(r"([0-9]+)", path.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path


def read_photo(path: Path) -> bytes:
    try:
        check_file_size(path.stat().st_size)  # which also spares waiting for ever on a pipe
        return path.read_bytes()
    except OSError as error:
        raise PhotoError(f"the file cannot be read: {error.strerror}") from error
