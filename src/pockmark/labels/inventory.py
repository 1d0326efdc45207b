"""The photos in a set's folder, and which of them a label file means."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from pockmark.errors import PhotoError
from pockmark.inputs.files import PHOTO_SUFFIXES, read_photo
from pockmark.labels.entries import Entry
from pockmark.pipeline.interfaces import Array
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.video_views import still_of
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map
from pockmark.telemetry.photo import read_exposure

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's
_LABEL_SUFFIXES = {".txt", ".xml", ".json", ".csv", ".tsv", ".xlsx"}


@dataclass(frozen=True, eq=False)
class Found:
    path: Path
    name: str
    fault: str | None = None
    sha256: str = ""
    pixels_hash: str = ""  # the same for a copy with other metadata
    size_wh: tuple[int, int] = (0, 0)
    from_stored: Array | None = None  # to upright pixels
    mm_per_px: float | None = None  # if a drone took it


def inspect_photos(root: Path, paths: list[Path]) -> list[Found]:
    def inspect(path: Path) -> Found:
        name = path.relative_to(root).as_posix()
        try:
            data = read_photo(path)
            pixels = open_photo(still := still_of(data), 256)
            scale = read_exposure(still).mm_per_px
            look = hashlib.sha256(pixels.level(8).tobytes()).hexdigest()
        except PhotoError as error:
            return Found(path, name, str(error))
        sha256 = hashlib.sha256(data).hexdigest()
        return Found(
            path, name, None, sha256, look, pixels.size_wh, np.linalg.inv(pixels.to_stored), scale
        )

    return list(ordered_map(inspect, paths, usable_cores()))


def stem_key(name: str) -> str:
    """`A.JPG`, `a.txt` and `a.jpg.xml` are one name. `plot 1.2` has no suffix."""
    path = PurePosixPath(name.replace("\\", "/").strip().casefold())
    while path.suffix in PHOTO_SUFFIXES | _LABEL_SUFFIXES:
        path = path.with_suffix("")
    return re.sub(r"\s+", " ", path.name)


class Inventory:
    def __init__(self, root: Path, photos: list[Found]) -> None:
        self._root, self._by_stem = root, defaultdict(list)
        for photo in photos:
            self._by_stem[stem_key(photo.name)].append(photo)

    def meant_by(self, entry: Entry, *, by_own_name: bool = False) -> list[Found]:
        """The photos that fit best. A file of one photo's labels goes by its own name first,
        since the name inside it is stale once both are renamed.
        """
        names = [entry.file.name] * by_own_name + [entry.photo]
        stems = [stem_key(name) for name in names]
        stems += [_UPLOAD_PREFIX.sub("", stem) for stem in stems]
        fitting = next(filter(None, map(self._by_stem.get, stems)), [])
        named = PurePosixPath(entry.photo.replace("\\", "/").casefold())
        beside = PurePosixPath(entry.file.relative_to(self._root).as_posix().casefold())
        hints = {*beside.parent.parts, *re.split(r"[_\W]+", beside.stem)}

        def fit(photo: Found) -> tuple[int, int, bool, int]:
            path = PurePosixPath(photo.name.casefold())
            folders = set(path.parent.parts)
            shared = len(folders & set(named.parent.parts))
            return shared, len(folders & hints), path.name == named.name, -len(folders - hints)

        best = max(map(fit, fitting), default=None)
        return [photo for photo in fitting if fit(photo) == best]
