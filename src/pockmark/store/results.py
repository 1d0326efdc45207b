"""A photo's result as it stands: its scan's, or that of the review which takes its place."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any

from pockmark.assays import unmeasured
from pockmark.assays.annotation import Annotation, owners_by_centre
from pockmark.schema.names import Name
from pockmark.schema.result import ModelInfo, Result
from pockmark.store.photos import copies, every_photo
from pockmark.store.records import Photo, Standing
from pockmark.store.reviews import Draft, load_annotation
from pockmark.store.scans import load_results
from pockmark.store.store import Store


@dataclass(frozen=True)
class Current:
    standing: Standing
    scanned: Result | None
    draft: Draft | None  # its review, whether or not that counts yet
    began_from: str | None  # the id of the scan that `drawn` goes back to

    @property
    def drawn(self) -> Annotation:
        """What there is to edit."""
        if self.draft:
            return self.draft.drawn
        return Annotation.of(self.scanned) if self.scanned else Annotation()

    @property
    def result(self) -> Result | None:
        """What counts. A review's marks and figures take the place of the scan's."""
        scanned, source = self.scanned, self.standing.photo.path
        if not (self.draft and self.standing.counted_review):
            return scanned and scanned.but(source=source)
        own = scanned.model_fields_set & {"model", "tiles", "qr", "mm_per_px"} if scanned else set()
        return self.draft.result().but(source=source, **{key: getattr(scanned, key) for key in own})


def current(store: Store, standing: Standing) -> Current:
    photo, review = standing.photo, standing.review
    scan_id = standing.scan.id if standing.scan else None
    with store.database.reading() as connection:
        results = load_results(connection, [scan_id, review.scan_id if review else None])
        scanned = results.get(scan_id or "")
        if review is None:
            return Current(standing, scanned, None, scan_id)
        drawn = load_annotation(connection, photo.id, review)
    draft = Draft(drawn, results.get(review.scan_id or ""), review.model, review.size_wh)
    if photo.is_frame and scanned and scanned.organs and review.counts:
        return Current(standing, scanned, _on_present_ground(draft, scanned), scan_id)
    return Current(standing, scanned, draft, review.scan_id)


def _on_present_ground(draft: Draft, scanned: Result) -> Draft:
    """Lets a frame's review speak for the ground that it saw, and the scan for any more."""
    then, now = draft.drawn, Annotation.of(scanned)
    if then.organs == now.organs:
        return draft
    reviewed, found = (
        zip(marks, owners_by_centre(marks, then.organs), strict=True)
        for marks in (then.marks, now.marks)
    )
    marks = [m for m, owner in reviewed if owner >= 0] + [m for m, owner in found if owner < 0]
    classes = list(dict.fromkeys([*draft.model.classes, *(mark.name for mark in marks)]))
    drawn = Annotation(organs=now.organs, marks=marks)
    return replace(draft, drawn=drawn, began_from=scanned, model=draft.model.but(classes=classes))


@dataclass(frozen=True)
class Listed:
    """A row of an export of photos."""

    standing: Standing
    result: Result
    scanned: Result | None
    copy_of: str | None

    @property
    def review(self) -> str | None:
        if self.standing.counted_review is None:
            return None
        return "accepted" if self.standing.accepted else "corrected"

    @property
    def is_current(self) -> bool:
        """Whether its model's plots go by this result, and not by one with other options."""
        scan = self.standing.scan
        return scan is None or scan is self.standing.photo.current_scan(scan.version)

    def as_dict(self) -> dict[str, Any]:
        photo, scan = self.standing.photo, self.standing.scan
        capture, record = capture_dict(photo, self.copy_of), self.result.as_dict()
        record["review"] = self.review
        if self.review:
            record["model_counts"] = self.scanned and self.scanned.counts
        record |= {part: capture.pop(part) for part in Name.model_fields}
        options = json.loads(scan.options if scan else photo.options_json)
        return record | {"capture": capture, "options": options, "current": self.is_current}


def list_results(
    store: Store,
    versions: Collection[str] | None = None,
    *,
    show: str | None = None,
    no_model: ModelInfo | None = None,
) -> Iterator[Listed]:
    """Yields each scan of these versions or of all, and each review of a photo that has none.

    With `no_model`, a file that no model was given, and that cannot be read, is listed under it.
    """
    for photo, copy_of in photos_with_originals(store, show):
        scans = [s for s in photo.distinct_scans() if versions is None or s.version in versions]
        for standing in map(photo.with_scan, scans) if scans else [photo.with_scan(None)]:
            now = current(store, standing)
            if result := now.result:
                yield Listed(standing, result, now.scanned, copy_of)
            elif no_model and photo.fault:
                result = unmeasured(no_model, "error", photo.fault).but(source=photo.path)
                yield Listed(standing, result, None, copy_of)


def photos_with_originals(store: Store, show: str | None) -> Iterator[tuple[Photo, str | None]]:
    """Yields each photo, with the id of an earlier one that has the same bytes."""
    repeated = copies(store)
    for photo in every_photo(store, show):
        first = repeated.get(photo.sha256, [photo.id])[0]
        yield photo, None if first == photo.id else first


def capture_dict(photo: Photo, copy_of: str | None) -> dict[str, Any]:
    plain = ("id", "source", "path", "sha256", "file", "set_aside", "vouched", "flight")
    return {key: getattr(photo, key) for key in (*plain, *Name.model_fields)} | {
        "taken_at": photo.taken_at.replace(tzinfo=UTC).isoformat(),
        "received_at": photo.received_at.replace(tzinfo=UTC).isoformat(),
        "options": json.loads(photo.options_json),
        "pose": photo.pose_json and json.loads(photo.pose_json),
        "copy_of": copy_of,
        "conflict": photo.has_other_name,
    }
