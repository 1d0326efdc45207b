"""The Python API."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self, TypeAlias

from pockmark.bundle import load_bundle
from pockmark.engine import Engine, local_engine
from pockmark.errors import PhotoError, ScanError, UsageError
from pockmark.files import PhotoFile, find_photos, read_photo
from pockmark.options import Options
from pockmark.parallel import ordered_map
from pockmark.result import ModelInfo, Result, uncounted

StrPath: TypeAlias = str | os.PathLike[str]


def open_engine(
    model: StrPath, server: str | None = None, device: str | None = None, timeout_s: float = 300
) -> Engine:
    if server is None:
        return local_engine(load_bundle(model), device or "cpu")
    if device is not None:
        raise UsageError("give a server or a device, not both: a server chooses its own device")
    from pockmark.client import RemoteEngine

    return RemoteEngine(server, model, timeout_s)


class Scanner:
    """A loaded model. It may be shared between threads.

    A photo that cannot be read or counted gives a result that says why, and raises nothing.
    """

    def __init__(
        self,
        model: StrPath,
        *,
        server: str | None = None,
        device: str | None = None,
        confidence: float | None = None,
        mm_per_px: float | None = None,
        region: tuple[float, float, float, float] | None = None,
        timeout_s: float = 300,
    ) -> None:
        values = {"confidence": confidence, "mm_per_px": mm_per_px, "region": region}
        self._options = Options.parse(values)
        self._engine = open_engine(model, server, device, timeout_s)

    @property
    def model(self) -> ModelInfo:
        return self._engine.info

    def scan(self, photo: StrPath | bytes, *, source: str | None = None) -> Result:
        """One photo, as a path or as encoded bytes."""
        try:
            data = photo if isinstance(photo, bytes) else read_photo(Path(photo))
            result = self._engine(data, self._options)
        except (PhotoError, ScanError) as error:
            result = uncounted(self.model, "error", str(error))
        result["source"] = source or ("" if isinstance(photo, bytes) else Path(photo).name)
        return result

    def scan_all(self, paths: StrPath | Iterable[StrPath]) -> Iterator[Result]:
        """Files and folders, several photos at once. Results come in order, as they are ready."""
        return self.scan_files(
            find_photos([paths] if isinstance(paths, str | os.PathLike) else paths)
        )

    def scan_files(self, files: Iterable[PhotoFile]) -> Iterator[Result]:
        return ordered_map(
            lambda file: self.scan(file.path, source=file.source), files, self._engine.concurrency
        )

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def scan(
    paths: StrPath | Iterable[StrPath],
    *,
    model: StrPath,
    server: str | None = None,
    device: str | None = None,
    confidence: float | None = None,
) -> list[Result]:
    """Loads a model, and scans files and folders with it."""
    with Scanner(model, server=server, device=device, confidence=confidence) as scanner:
        return list(scanner.scan_all(paths))
