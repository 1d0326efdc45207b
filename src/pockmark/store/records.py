"""What a store holds of a photo, and the rules for which of that counts."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from pockmark.assays.figures import Figures
from pockmark.schema.options import Framing, Options
from pockmark.schema.pose import Pose
from pockmark.schema.result import ModelInfo


class SampleName(NamedTuple):
    """What the photos of one sample have in common."""

    trial: str | None
    replication: str | None
    sample_key: str


@dataclass(slots=True)
class Scan:
    """One model's result for a photo, without its marks."""

    id: str
    version: str  # the model's digest, and the threshold
    options: str  # as JSON
    joined: tuple[str, ...]  # the ids of the views that were scanned together; empty if alone
    turn: int  # the highest was asked for last
    retired: bool  # its views are no longer one plot's, or its ground no longer this frame's
    figures: Figures


@dataclass(slots=True)
class Review:
    """One revision of a person's marks on a photo, without the marks."""

    revision: int
    scan_id: str | None  # that it began from
    model: ModelInfo  # of that scan or of the bench, with the classes that the person could mark
    size_wh: tuple[int, int]
    is_changed: bool  # from how it began
    from_scratch: bool  # no scan had counted the photo
    accepted: bool
    figures: Figures

    @property
    def exists(self) -> bool:
        """One that is undone to nothing, and not accepted, is no review."""
        return self.accepted or self.is_changed

    @property
    def counts(self) -> bool:
        """Work from scratch waits to be accepted, since half of it would read as a low count."""
        return self.accepted or (self.is_changed and not self.from_scratch)


@dataclass(slots=True, eq=False)
class Photo:
    """A stored capture, with its scans and its reviews."""

    id: str
    source: str
    path: str
    sha256: str | None
    file: str | None  # below the store's folder
    fault: str | None  # why no model could read it
    taken_at: datetime  # in UTC, like the next
    received_at: datetime
    trial: str | None
    replication: str | None
    sample: str | None
    sample_key: str | None
    section: str | None
    set_aside: bool
    vouched: bool  # a person says that its figure stands, though its organ meets the edge
    revision: int  # of its last review
    flight: str | None
    pose_json: str | None
    options_json: str  # the scale and region that it came with
    has_other_name: bool  # the same bytes count under another name too
    scans: list[Scan] = field(default_factory=list)  # the oldest first
    reviews: dict[str, Review] = field(default_factory=dict)  # by assay, the oldest first

    @property
    def sample_name(self) -> SampleName:
        return SampleName(self.trial, self.replication, self.sample_key or "")

    @property
    def pose(self) -> Pose:
        return Pose.model_validate_json(self.pose_json or "{}")

    @property
    def is_frame(self) -> bool:
        """Whether it is counted with its flight, on the ground that a survey gives it."""
        return self.pose_json is not None and self.pose.has_position

    def current_scan(self, version: str | None = None) -> Scan | None:
        """Returns the scan that was asked for last, of this version or of any."""
        scans = [s for s in self.scans if not s.retired and version in (None, s.version)]
        if len(scans) < 2:
            return scans[0] if scans else None
        return self._with_most_views(max(scans, key=lambda scan: scan.turn))

    def distinct_scans(self) -> list[Scan]:
        """Returns one scan for each version and set of options, the oldest first."""
        scans = {(s.version, s.options): s for s in self.scans if not s.retired}
        return [self._with_most_views(scan) for scan in scans.values()]

    def _with_most_views(self, like: Scan) -> Scan:
        alike = [s for s in self.scans if (s.version, s.options) == (like.version, like.options)]
        return max(alike, key=lambda scan: (not scan.retired, len(scan.joined), scan.turn))

    def options_for(self, confidence: float | None) -> Options:
        """Returns the options for scanning it again: at the scale and region of its last scan."""
        return Options(confidence=confidence, **self.framing_of(self.current_scan()).model_dump())

    def framing_of(self, scan: Scan | None) -> Framing:
        return _framing(scan.options if scan else self.options_json)

    def under(self, version: str | None, assay: str) -> "Standing":
        """Returns it as a trial counts it, with the results of one version or of none."""
        return Standing(self, self.current_scan(version or ""), self.reviews.get(assay))

    def with_scan(self, scan: Scan | None) -> "Standing":
        if scan:
            return Standing(self, scan, self.reviews.get(scan.figures.assay))
        return Standing(self, None, next(reversed(self.reviews.values()), None))

    def preferring(self, *versions: str) -> "Standing":
        """Returns it under the first of these versions that has scanned it, or else the last."""
        scans = map(self.current_scan, [*versions, None])
        return self.with_scan(next(filter(None, scans), None))


@dataclass(slots=True, eq=False)
class Standing:
    """A photo under one model: that model's scan, and the review that may take its place."""

    photo: Photo
    scan: Scan | None
    review: Review | None

    @property
    def counted_review(self) -> Review | None:
        return self.review if self.review and self.review.counts else None

    @property
    def accepted(self) -> bool:
        return bool(self.review and self.review.accepted)

    @property
    def figures(self) -> Figures | None:
        """None if neither the model nor a person has looked at it."""
        source = self.counted_review or self.scan
        return source.figures if source else None

    @property
    def failure(self) -> str | None:
        """Why it can give its plot no value, unless that is only for lack of a scan."""
        if (figures := self.figures) is None:
            return "error" if self.photo.fault else None
        if figures.status != "ok":
            return figures.status
        return "cut off" if figures.cut == "badly" and not self.photo.vouched else None

    @property
    def mm_per_px(self) -> float | None:
        """Its scan's scale, whenever it was reviewed. One that was set wins over a marker."""
        scan = self.scan or self.photo.current_scan()
        marker = scan.figures.marker_mm_per_px if scan else None
        return self.photo.framing_of(scan).mm_per_px or marker


@lru_cache(maxsize=256)
def _framing(options_json: str) -> Framing:
    options = json.loads(options_json)
    return Framing(mm_per_px=options.get("mm_per_px"), region=options.get("region"))
