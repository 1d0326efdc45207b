"""The Python API."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self, TypeAlias

from pockmark.assays import assay_named, unmeasured
from pockmark.errors import PhotoError, ScanError
from pockmark.inputs.files import PhotoFile, find_photos, find_plots, read_photo
from pockmark.scanner.engine import open_engine
from pockmark.schema.options import Options
from pockmark.schema.result import Result
from pockmark.system.access import Credentials
from pockmark.system.parallel import ordered_map

StrPath: TypeAlias = str | os.PathLike[str]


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
        anyway: bool = False,
        timeout_s: float = 300,
        token: str | None = None,
        ca: StrPath | None = None,
    ) -> None:
        values = {"confidence": confidence, "mm_per_px": mm_per_px, "region": region}
        self.options = Options.parse(values | {"anyway": anyway or None})
        credentials = Credentials(token=token, ca=Path(ca) if ca else None)
        self.engine = open_engine(
            model, server, device, timeout_s=timeout_s, credentials=credentials
        )

    @property
    def model(self) -> dict[str, Any]:
        return self.engine.info.as_dict()

    def scan(
        self, photo: StrPath | bytes, *views: StrPath | bytes, source: str | None = None
    ) -> dict[str, Any]:
        """Scans one photo, as a path or encoded bytes. A plot may have more views, or a video."""
        source = source or ("" if isinstance(photo, bytes) else Path(photo).name)
        return self._scan([photo, *views], source).as_dict()

    def scan_all(self, paths: StrPath | Iterable[StrPath]) -> Iterator[dict[str, Any]]:
        """Scans files and folders, several photos at once. Results come in order, when ready."""
        files = self.find([paths] if isinstance(paths, str | os.PathLike) else paths)
        return (result.as_dict() for result in self.scan_files(files))

    def find(self, paths: Iterable[StrPath]) -> list[PhotoFile]:
        return (find_plots if assay_named(self.engine.info.assay).views else find_photos)(paths)

    def scan_files(self, files: Iterable[PhotoFile]) -> Iterator[Result]:
        def scan_one(file: PhotoFile) -> Result:
            return self._scan([view.path for view in file.views], file.source)

        return ordered_map(scan_one, files, self.engine.concurrency)

    def _scan(self, views: list[StrPath | bytes], source: str) -> Result:
        try:
            data = [view if isinstance(view, bytes) else read_photo(Path(view)) for view in views]
            result = self.engine(data, self.options)
        except (PhotoError, ScanError) as error:
            result = unmeasured(self.engine.info, "error", str(error))
        return result.but(source=source)

    def close(self) -> None:
        self.engine.close()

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
    token: str | None = None,
    ca: StrPath | None = None,
) -> list[dict[str, Any]]:
    """Loads a model, and scans files and folders with it."""
    with Scanner(
        model, server=server, device=device, confidence=confidence, token=token, ca=ca
    ) as scanner:
        return list(scanner.scan_all(paths))
