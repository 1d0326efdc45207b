"""A source's way into the spool."""

import threading
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pockmark.ingest.config import SourceConfig
from pockmark.ingest.monitor import Monitor
from pockmark.ingest.spool import Spool
from pockmark.schema.options import Options
from pockmark.schema.pose import Pose
from pockmark.store.capture import Capture, new_capture


class Stopping(Exception):
    """The daemon is stopping."""


@dataclass(frozen=True)
class Intake:
    source: SourceConfig
    confidence: float | None
    spool: Spool
    monitor: Monitor
    stop: threading.Event

    def take(self, photo: bytes | None, **details: Any) -> None:
        """Returns once the photo is on disk, however long a full disk makes that."""
        source = self.source
        details = {"options": source.options(self.confidence)} | details
        capture = new_capture(photo, source=source.name, naming=source.naming, **details)
        self.put(capture, photo or b"")
        self.monitor.count(source.name, "photos")
        if self.monitor.frames is not None:
            self.monitor.frames.add(capture.id)

    def take_aerial(
        self,
        photo: bytes | None,
        pose: Pose,
        width_px: int,
        *,
        path: str,
        taken_at: float,
        **details: Any,
    ) -> None:
        source = self.source
        pose = pose.filled_from(source)
        flight = (
            source.flight or f"{source.name} {datetime.fromtimestamp(max(taken_at, 0)):%Y-%m-%d}"
        )
        scale = pose.mm_per_px(width_px) or 0
        options = Options(
            confidence=self.confidence, mm_per_px=scale if 1e-3 < scale < 1e3 else None
        )
        # Every card numbers its photos alike, and telemetry may come after its video.
        location = f"{flight}/{path}" + "?" * (not pose.has_position)
        own = {"flight": flight, "pose": pose, "options": options, "location": location}
        self.take(photo, path=path, taken_at=taken_at, **own, **details)

    def put(self, capture: Capture, photo: bytes) -> None:
        # Remembered first, and queued again at every start: a kill between the two then neither
        # loses the photo nor lets the trigger take the same root again.
        remember = self.source.is_live and self.source.settles
        while True:
            try:
                if remember:
                    self.spool.remember(capture, photo)
                    remember = False
                self.spool.put(capture, photo, live=self.source.is_live)
            except OSError as error:
                cause = f"cannot write to {self.spool.folder}: {error.strerror}"
                self.monitor.trouble("disk", f"intake is paused, and goes on by itself: {cause}")
                self.pause(1)
            else:
                self.monitor.trouble("disk", None)
                return

    def pause(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Stopping

    def heard(self, state: str) -> None:
        self.monitor.heard(self.source.name, state)

    def down(self, cause: str) -> None:
        self.monitor.state(self.source.name, cause, up=False)
