"""A photo as it arrives, on its way to a store."""

import hashlib
import json
from datetime import UTC, datetime

from pockmark.schema.manifest import Strict
from pockmark.schema.names import Name, Naming
from pockmark.schema.options import Options
from pockmark.schema.pose import Pose

UPLOAD = "upload"  # the source of photos that come through the web page


class Capture(Strict):
    """One appearance of a photo. The same bytes may appear many times."""

    source: str  # the name of a camera or a folder
    location: str  # where in that source it was; a later file at one location may replace it
    path: str  # as results show it
    is_file: bool  # a frame's path is made up, and names no sample
    sha256: str | None  # None if it could not be read
    taken_at: datetime
    received_at: datetime
    naming: Naming = Naming()
    options: Options = Options()
    fault: str | None = None  # why it could not be read
    flight: str | None = None  # of a drone's frame, like `pose`
    pose: Pose | None = None

    @property
    def awaits_its_flight(self) -> bool:
        """Which of its ground to scan is known only once its neighbours are in."""
        return self.pose is not None and self.pose.has_position

    @property
    def is_watched(self) -> bool:
        """Whether its location is a file's, which may be caught half written.

        An upload's is only what a phone called it, and a phone may call them all `image.jpg`.
        """
        return self.source != UPLOAD

    def name(self, qr_codes: list[str]) -> Name:
        if self.flight:  # it shows many plots, or a part of one
            return Name.tidy(trial=self.naming.trial)
        return self.naming.name_of(self.path if self.is_file else None, qr_codes)

    @property
    def id(self) -> str:
        """The same however often it is found or sent."""
        identity = json.dumps([self.source, self.location, self.sha256])
        return hashlib.sha256(identity.encode()).hexdigest()[:32]


def new_capture(
    photo: bytes | None,
    *,
    source: str,
    path: str,
    taken_at: float,
    location: str | None = None,
    is_file: bool = True,
    naming: Naming = Naming(),  # noqa: B008
    options: Options = Options(),  # noqa: B008
    fault: str | None = None,
    flight: str | None = None,
    pose: Pose | None = None,
) -> Capture:
    return Capture(
        source=source,
        location=storable(location or path),
        path=storable(path),
        is_file=is_file,
        sha256=None if photo is None else hashlib.sha256(photo).hexdigest(),
        taken_at=datetime.fromtimestamp(min(max(taken_at, 0), 2**33), UTC),
        received_at=datetime.now(UTC),
        naming=naming,
        options=options,
        fault=fault,
        flight=flight,
        pose=pose,
    )


def storable(path: str) -> str:
    """A file's name need not be valid Unicode, and a database's text must."""
    return path.encode(errors="backslashreplace").decode()
