"""Scans files into a store, and a store's photos again."""

import time
from collections.abc import Iterator
from typing import Any

from pockmark.engine import Engine
from pockmark.errors import PhotoError, ScanError, StoreError
from pockmark.files import PhotoFile, read_photo
from pockmark.options import Options
from pockmark.parallel import ordered_map
from pockmark.result import Result, uncounted
from pockmark.store.capture import new_capture, scan_capture
from pockmark.store.catalogue import has_result, list_captures
from pockmark.store.store import Store, options_key


def scan_into(
    store: Store, engine: Engine, files: list[PhotoFile], options: Options
) -> Iterator[Result]:
    def scan_one(file: PhotoFile) -> Result:
        try:
            photo, fault, taken_at = read_photo(file.path), None, file.path.stat().st_mtime
        except PhotoError as error:
            photo, fault, taken_at = None, str(error), time.time()
        capture = new_capture(
            photo,
            source="scan",
            path=file.source,
            location=str(file.path.resolve()),  # the same from whichever folder it is named
            taken_at=taken_at,
            options=options,
            fault=fault,
        )
        try:
            name, result = scan_capture(engine, capture, photo or b"")
        except ScanError as error:
            return _not_stored(engine, file.source, error)
        store.commit(capture, name, photo or b"", result)
        return result

    return ordered_map(scan_one, files, engine.concurrency + 1)


def not_yet_scanned(
    store: Store, engine: Engine, confidence: float | None
) -> list[tuple[dict[str, Any], Options]]:
    """The captures that have a photo, and no result from this model with these options."""
    due = []
    for capture in list_captures(store):
        options = Options.parse(capture["options"] | {"confidence": confidence})
        key = options_key(options, engine.info)
        if capture["file"] and not has_result(store, capture["id"], engine.info["digest"], key):
            due.append(({part: capture[part] for part in ("id", "path", "file")}, options))
    return due


def rescan(
    store: Store, engine: Engine, due: list[tuple[dict[str, Any], Options]]
) -> Iterator[Result]:
    def scan_one(job: tuple[dict[str, Any], Options]) -> Result:
        capture, options = job
        try:
            result = engine(store.photo(capture["file"]), options)
        except (ScanError, StoreError) as error:
            return _not_stored(engine, capture["path"], error)
        result["source"] = capture["path"]
        store.add_result(capture["id"], options, result)
        return result

    return ordered_map(scan_one, due, engine.concurrency + 1)


def _not_stored(engine: Engine, source: str, error: Exception) -> Result:
    """The user is told, but only a fault of the file itself is a result to keep."""
    result = uncounted(engine.info, "error", f"{error}; no result was stored")
    result["source"] = source
    return result
