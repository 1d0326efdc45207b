"""The one way from a photo to a stored scan, for `scan`, `rescan`, `ingest`, uploads and `map`."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from pockmark.assays import assay_named, unmeasured
from pockmark.assays.conclude import read_codes
from pockmark.errors import PhotoError, PhotoRefused, ScanError, StoreError
from pockmark.inputs.files import PhotoFile, natural_order, read_photo
from pockmark.pipeline.qr import read_qr_codes
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.video_views import still_of
from pockmark.scanner.engine import Engine
from pockmark.schema.limits import MAX_VIEWS
from pockmark.schema.names import Name
from pockmark.schema.options import Options
from pockmark.schema.result import Result
from pockmark.store.capture import Capture, new_capture
from pockmark.store.photos import Among, every_photo, named_photos, photo_by_id
from pockmark.store.records import Photo
from pockmark.store.scans import options_key, scan_id, version_key
from pockmark.store.store import Store
from pockmark.system.parallel import ordered_map


class RemoteStore(Protocol):
    """A store behind a gateway. Its methods raise `StoreError` or `AccessError`."""

    def commit(self, capture: Capture, name: Name, photo: bytes, result: Result | None) -> bool:
        """Does as `Store.commit` does."""

    def commit_together(self, views: list[Capture], result: Result) -> None:
        """Keeps the result of several views that it has."""

    def views_with(self, view: "Examined") -> list["Examined"]:
        """Notes a view that was sent, and returns the latest of each section of its plot."""


@dataclass(frozen=True)
class Examined:
    capture: Capture
    name: Name
    photo: bytes
    result: Result | None  # None without a model, and for a frame that waits for its flight


def examine(engine: Engine | None, capture: Capture, photo: bytes) -> Examined:
    """Scans a photo and names it. Without a model, it only reads the photo and its label."""
    result, fault, codes = None, capture.fault, list[str]()
    if capture.awaits_its_flight:
        return Examined(capture, capture.name([]), photo, None)
    if engine and fault:
        result = unmeasured(engine.info, "error", fault)
    elif engine:
        result = _scan(engine, [photo], capture.options)
        codes = result.qr or []
    # An error may be the model's own limit, and then the photo is as good as any.
    if not fault and (result is None or result.status == "error"):
        try:
            codes = read_codes(read_qr_codes(open_photo(still_of(photo), 1000)))["qr"]
        except PhotoError as error:
            fault = str(error)
    capture = capture.model_copy(update={"fault": fault})
    return Examined(capture, capture.name(codes), photo, result and result.but(source=capture.path))


def keep(
    sink: Store | RemoteStore, engine: Engine | None, examined: Examined
) -> tuple[bool, Result | None]:
    """Stores a photo. Returns whether it is new, and its result: its plot's, if it is a view."""
    capture, result = examined.capture, examined.result
    is_new = sink.commit(capture, examined.name, examined.photo, result)
    if engine and result and result.status == "ok" and assay_named(result.model.assay).views:
        if isinstance(sink, Store):
            together = join_views(sink, engine, capture.id, capture.options.confidence)
        else:
            together = _join_sent_views(sink, engine, examined)
        result = (together or result).but(source=capture.path)
    return is_new, result


def scan_stored(store: Store, engine: Engine, photo: Photo, options: Options) -> Result:
    """Scans a stored photo, unless that has been done, and makes the scan its latest."""
    known = scan_id(photo.id, engine.info.digest, options_key(options, engine.info))
    result = store.result(known) or _scan(engine, [store.photo(photo.file or "")], options)
    if options.outlines:  # a frame's scale is its survey's
        result = result.but(mm_per_px=options.mm_per_px)
    store.add_scan({photo.id: options}, result := result.but(source=photo.path))
    return result


def _scan(engine: Engine, views: list[bytes], options: Options) -> Result:
    return engine(views, options.model_copy(update={"read_qr": not options.outlines}))


def join_views(
    store: Store, engine: Engine, capture_id: str, confidence: float | None = None
) -> Result | None:
    """Scores the good views of a photo's plot together, where the assay has views.

    Each view keeps a scan of its own too, which stands if another is set aside.
    """
    if not assay_named(engine.info.assay).views:
        return None
    version, views = version_key(engine.info, confidence), list[Photo]()
    every = _views_of(store, photo_by_id(store, capture_id))
    if not any(scan.version == version for view in every for scan in view.scans):
        return None  # the plot is another model's
    for view in every:
        if _status(view, version) is None:
            scan_stored(store, engine, view, view.options_for(confidence))
            view = photo_by_id(store, view.id)
        if _status(view, version) == "ok":
            views.append(view)
    if not _can_be_joined(views):
        return None
    if _are_joined(views, version) and (scan := views[0].current_scan(version)):
        return store.result(scan.id)
    photos = [store.photo(file or "") for file in dict.fromkeys(view.file for view in views)]
    result = _scan(engine, photos, views[0].options_for(confidence))
    if result.status != "ok":
        return None
    store.add_scan({view.id: view.options_for(confidence) for view in views}, result)
    return result


def _join_sent_views(site: RemoteStore, engine: Engine, newest: Examined) -> Result | None:
    """Scores a plot's views together on a remote rig, which cannot read its site's store."""
    views = sorted(site.views_with(newest), key=lambda view: natural_order(view.capture.path))
    if len(views) < 2 or len({view.capture.options.region for view in views}) > 1:
        return None
    result = _scan(engine, [view.photo for view in views], newest.capture.options)
    if result.status != "ok":
        return None
    with suppress(PhotoRefused):  # each view is stored, and the plot says that they are apart
        site.commit_together([view.capture for view in views], result)
    return result


def _views_of(store: Store, photo: Photo) -> list[Photo]:
    others = named_photos(store, Among.of(photo.sample_name))
    views = [view for view in others if view.section and view.file]
    return sorted(views, key=lambda view: natural_order(view.path))


def _status(photo: Photo, version: str) -> str | None:
    scan = photo.current_scan(version)
    return scan.figures.status if scan else None


def _can_be_joined(views: list[Photo]) -> bool:
    """Two photos of one section are a conflict, and one scan can have only one region."""
    sections = {view.section for view in views}
    is_one_each = len({(view.section, view.sha256) for view in views}) == len(sections)
    regions = {view.options_for(None).region for view in views}
    return 1 < len(sections) <= MAX_VIEWS and is_one_each and len(regions) == 1


def _are_joined(views: list[Photo], version: str) -> bool:
    scans = [view.current_scan(version) for view in views]
    return all(scan and set(scan.joined) == {view.id for view in views} for scan in scans)


def scan_files(
    store: Store, engine: Engine, files: list[PhotoFile], options: Options
) -> Iterator[Result]:
    """Scans files into a store. A plot's views give one result."""

    def scan_one(file: PhotoFile) -> Result:
        try:
            views = [examine(engine, *_read(view, options)) for view in file.views]
            results = [result for view in views if (result := keep(store, engine, view)[1])]
        except ScanError as error:
            return _not_stored(engine, file.source, error)
        return _of_all(results).but(source=file.source)

    return ordered_map(scan_one, files, engine.concurrency + 1)


def _read(file: PhotoFile, options: Options) -> tuple[Capture, bytes]:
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


def not_yet_scanned(store: Store, engine: Engine, confidence: float | None) -> list[list[Photo]]:
    """Finds the photos that lack this model's result. The views of a plot come together."""
    version, has_views = version_key(engine.info, confidence), assay_named(engine.info.assay).views
    due: list[list[Photo]] = []
    plots = defaultdict(list)
    for photo in every_photo(store):
        if photo.is_frame or not photo.file:  # a frame's flight is counted as a whole
            continue
        if has_views and photo.sample and photo.section and not photo.set_aside:
            plots[photo.sample_name].append(photo)
        elif not _is_scanned(photo, engine, confidence):
            due.append([photo])
    for views in plots.values():
        good = [view for view in views if _status(view, version) == "ok"]
        are_apart = _can_be_joined(good) and not _are_joined(good, version)
        if are_apart or not all(_is_scanned(view, engine, confidence) for view in views):
            due.append(views)
    return due


def _is_scanned(photo: Photo, engine: Engine, confidence: float | None) -> bool:
    scan = photo.current_scan(version_key(engine.info, confidence))
    return bool(scan and scan.options == options_key(photo.options_for(confidence), engine.info))


def rescan(
    store: Store, engine: Engine, due: list[list[Photo]], confidence: float | None
) -> Iterator[Result]:
    def scan_one(views: list[Photo]) -> Result:
        try:
            results = [scan_stored(store, engine, v, v.options_for(confidence)) for v in views]
            together = views[1:] and join_views(store, engine, views[0].id, confidence)
        except (ScanError, StoreError) as error:
            return _not_stored(engine, views[0].path, error)
        return _of_all([*results, together] if together else results).but(source=views[0].path)

    return ordered_map(scan_one, due, engine.concurrency + 1)


def _of_all(results: list[Result]) -> Result:
    """Picks the first view that failed, or else the last result, which is of all the views."""
    return next((result for result in results if result.status != "ok"), results[-1])


def _not_stored(engine: Engine, source: str, error: Exception) -> Result:
    """Tells of a failure that is no fault of the photo, and so no result to keep."""
    return unmeasured(engine.info, "error", f"{error}; no result was stored").but(source=source)
