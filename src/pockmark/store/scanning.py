"""Scans files into a store, and a store's photos again."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pockmark.errors import PhotoError, ScanError, StoreError
from pockmark.inputs.files import PhotoFile, read_photo
from pockmark.scanner.engine import Engine
from pockmark.schema.options import Options
from pockmark.store.capture import Capture, new_capture, scan_capture
from pockmark.store.catalogue import has_result, list_captures
from pockmark.store.store import Store, options_key
from pockmark.store.stored_result import Result, plain, uncounted
from pockmark.system.parallel import ordered_map


def scan_into(
    store: Store, engine: Engine, files: list[PhotoFile], options: Options
) -> Iterator[Result]:
    def capture_of(file: PhotoFile) -> tuple[Capture, bytes]:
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
        return capture, photo or b""

    def scan_one(file: PhotoFile) -> Result:
        views = [capture_of(view) for view in file.views]
        try:
            together = _together(engine, [photo for _, photo in views], options)
            scanned = [scan_capture(engine, capture, photo, together) for capture, photo in views]
        except ScanError as error:
            return _not_stored(engine, file.source, error)
        for (capture, photo), (name, result) in zip(views, scanned, strict=True):
            store.commit(capture, name, photo, result)
        return next((result for _, result in scanned if result["status"] != "ok"), scanned[0][1])

    return ordered_map(scan_one, files, engine.concurrency + 1)


def _together(engine: Engine, views: list[bytes], options: Options) -> Result | None:
    """The result that a plot's views share. If one is bad, each is stored with its own."""
    if len(views) < 2:
        return None
    result = plain(engine(views, options.model_copy(update={"read_qr": True})))
    return result if result["status"] == "ok" else None


@dataclass(frozen=True)
class Due:
    capture_id: str
    path: str
    file: str
    options: Options


def not_yet_scanned(store: Store, engine: Engine, confidence: float | None) -> list[list[Due]]:
    """The captures that have a photo, and no result from this model with these options.

    The views of a plot come together.
    """
    due: dict[object, list[Due]] = defaultdict(list)
    for capture in list_captures(store):
        if "latitude" in (capture["pose"] or {}):
            continue  # its flight is counted as a whole
        options = Options.parse(capture["options"] | {"confidence": confidence, "read_qr": True})
        key = options_key(options, plain(engine.info))
        if capture["file"] and not has_result(
            store, capture["id"], plain(engine.info)["digest"], key
        ):
            is_view = (
                plain(engine.info)["assay"] == "plot-score"
                and capture["section"]
                and not capture["set_aside"]
            )
            plot = (key, *(capture[part] for part in ("trial", "replication", "sample")))
            job = Due(capture["id"], capture["path"], capture["file"], options)
            due[plot if is_view and capture["sample"] else job].append(job)
    return list(due.values())


def rescan(store: Store, engine: Engine, due: list[list[Due]]) -> Iterator[Result]:
    def scan_one(views: list[Due]) -> Result:
        try:
            photos = [store.photo(view.file) for view in views]
            together = _together(engine, photos, views[0].options)
            results = [together or plain(engine(photo, views[0].options)) for photo in photos]
        except (ScanError, StoreError) as error:
            return _not_stored(engine, views[0].path, error)
        results = [result | {"source": v.path} for result, v in zip(results, views, strict=True)]
        for view, result in zip(views, results, strict=True):
            store.add_result(view.capture_id, view.options, result)
        return next((result for result in results if result["status"] != "ok"), results[0])

    return ordered_map(scan_one, due, engine.concurrency + 1)


def _not_stored(engine: Engine, source: str, error: Exception) -> Result:
    """The user is told, but only a fault of the file itself is a result to keep."""
    result = uncounted(plain(engine.info), "error", f"{error}; no result was stored")
    result["source"] = source
    return result
