"""Triggers choose which frames become photos."""

import math

from av.video.reformatter import VideoReformatter

from pockmark.ingest.frames import Frame
from pockmark.ingest.scene import Inspector, Scene
from pockmark.ingest.stillness import changed_share, detail_of
from pockmark.pipeline.interfaces import Array
from pockmark.runtimes.decode import decode_upright

_LOOK_EVERY_S = 0.09
_INSPECT_EVERY_S = 1.0
_MOTION_SHARE = 0.001
_THUMBNAIL_WIDTH = 320
# Losing a photo is worse than keeping a poor one, so doubt only delays it.
_WAIT_FOR_FOCUS_S = 2.0
_WAIT_FOR_HAND_S = 8.0


class Trigger:
    """Takes every frame."""

    note = ""  # why the last frame was not taken, for the status line

    def __call__(self, frame: Frame) -> bool:
        return True

    def choose(self, frame: Frame) -> list[Frame]:
        """A trigger that holds frames back gives an earlier one."""
        return [frame] if self(frame) else []

    def flush(self) -> list[Frame]:
        """What it holds back, when no more frames are coming for now."""
        return []

    def resume_from(self, photo: bytes) -> None:
        """Told the last photo that was taken before a restart."""


class Interval(Trigger):
    def __init__(self, interval_s: float) -> None:
        self._interval_s, self._due_s = interval_s, -math.inf

    def __call__(self, frame: Frame) -> bool:
        late_s = frame.time_s - self._due_s + 1e-6
        if -1.01 * self._interval_s <= late_s < 0:
            return False
        # Keeps the beat, unless the clock has jumped, as on a reconnection.
        on_beat = 0 <= late_s < self._interval_s
        self._due_s = (self._due_s if on_beat else frame.time_s) + self._interval_s
        return True


class Settle(Trigger):
    """Takes one sharp frame each time that something new has come to rest."""

    def __init__(self, inspector: Inspector, rest_s: float) -> None:
        self._inspector, self._rest_s = inspector, rest_s
        self._scaler = VideoReformatter()
        self._anchor: Array | None = None
        self._looked_s = self._still_since_s = self._inspect_at_s = -math.inf
        self._taken: Scene | None = None  # the last photo, until its organ is gone
        self._benches: dict[str, Scene] = {}  # the latest views that had no hand in them

    def resume_from(self, photo: bytes) -> None:
        self._taken = self._benches["taken"] = self._inspector(decode_upright(photo))

    def __call__(self, frame: Frame) -> bool:
        now_s = frame.time_s
        if 0 <= now_s - self._looked_s < _LOOK_EVERY_S:
            return False
        unbroken, self._looked_s = 0 < now_s - self._looked_s < 2.5, now_s
        detail = detail_of(self._thumbnail(frame))
        # Against the first frame of this rest, not the last one, so that slow drift is motion too.
        if (
            not unbroken
            or self._anchor is None
            or changed_share(detail, self._anchor) > _MOTION_SHARE
        ):
            self._anchor, self._still_since_s = detail, now_s
            self._inspect_at_s = now_s + self._rest_s - 1e-3
        if now_s < self._inspect_at_s:
            return False
        self._inspect_at_s = now_s + _INSPECT_EVERY_S
        return self._wants(self._inspector(frame.rgb()), rested_s=now_s - self._still_since_s)

    def _wants(self, scene: Scene, rested_s: float) -> bool:
        if rested_s < _WAIT_FOR_HAND_S and scene.shows_an_arm(list(self._benches.values())):
            self.note = "waiting for an arm to leave"
            return False
        self.note = "" if scene.organs else "no root or leaf in view"
        if not scene.organs:
            if self._taken is None or scene.lacks_what_was_in(self._taken):
                self._taken, self._benches["empty"] = None, scene
            return False
        if self._taken and not scene.is_news_after(self._taken):
            return False
        if scene.blurred and rested_s < _WAIT_FOR_FOCUS_S:
            self._inspect_at_s -= 0.75 * _INSPECT_EVERY_S
            return False
        self._taken = self._benches["taken"] = scene
        return True

    def _thumbnail(self, frame: Frame) -> Array:
        picture = frame.picture
        height = max(2, round(_THUMBNAIL_WIDTH * picture.height / picture.width))
        small = self._scaler.reformat(
            picture, _THUMBNAIL_WIDTH, height, "gray", interpolation="AREA"
        )
        return small.to_ndarray()
