"""Video sources: a file, whose every frame is looked at, and a live stream, which never waits."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from pockmark.ingest.folder import stamp_of
from pockmark.ingest.frames import Frame, VideoFault, read_frames
from pockmark.ingest.intake import Intake
from pockmark.ingest.triggers import Trigger

_MAX_RECONNECT_DELAY_S = 5.0
_AWAY_S = 0.5
# Enough to ride out the moment that a photo takes to save, and too few to lag.
_BUFFERED_FRAMES = 8


# Puts a chosen frame into the spool, given its path and when it was taken.
Keep = Callable[[Frame, str, float], None]


def plain_keep(intake: Intake) -> Keep:
    def keep(frame: Frame, path: str, taken_at: float) -> None:
        intake.take(frame.jpeg(), path=path, taken_at=taken_at, is_file=False)

    return keep


def run_video_file(intake: Intake, trigger: Trigger, file: Path) -> None:
    """A file that was left half done starts again. Its photos are the same, so none is doubled."""
    stamp = stamp_of(file.stat())
    if intake.spool.seen.of(intake.source.name).get(str(file)) != stamp:
        read_video(intake, trigger, file, file.name, plain_keep(intake))
        intake.spool.seen.add(intake.source.name, str(file), stamp)
    intake.heard("finished")


def read_video(intake: Intake, trigger: Trigger, file: Path, path: str, keep: Keep) -> None:
    name, taken_at = intake.source.name, file.stat().st_mtime

    def keep_all(frames: list[Frame]) -> None:
        for frame in frames:
            keep(frame, f"{path}/{frame.number:07}.jpg", taken_at)

    try:
        for frame in read_frames(file, lambda: intake.monitor.count(name, "frames_dropped")):
            intake.pause(0)
            intake.heard("reading")
            intake.monitor.count(name, "frames")
            keep_all(trigger.choose(frame))
    except VideoFault as fault:
        cause = f"the video is cut off, damaged or not a video ({fault})"
        intake.take(None, path=path, taken_at=taken_at, is_file=False, fault=cause)
    keep_all(trigger.flush())


def run_live(intake: Intake, trigger: Trigger, keep: Keep) -> None:
    name = intake.source.name
    if latest := intake.spool.recall(name):
        trigger.resume_from(latest[1])
        intake.put(*latest)
    for frame in _Newest(intake):
        if frame:
            intake.monitor.lag.labels(name).set(time.time() - frame.arrived_at)
        for chosen in trigger.choose(frame) if frame else trigger.flush():
            moment = datetime.fromtimestamp(chosen.arrived_at, UTC)
            keep(chosen, f"{name}/{moment:%Y-%m-%dT%H-%M-%S.%f}Z.jpg", chosen.arrived_at)
        intake.monitor.sources[name].note = trigger.note


class _Newest:
    """Drains a stream on a thread of its own, and keeps its newest frames."""

    def __init__(self, intake: Intake) -> None:
        self._intake, self._name = intake, intake.source.name
        self._frames: deque[Frame] = deque(maxlen=_BUFFERED_FRAMES)
        self._arrived = threading.Condition()
        self._closed = False

    def __iter__(self) -> Iterator[Frame | None]:
        """None while the stream is away, and as the daemon stops."""
        threading.Thread(target=self._read, name=f"{self._name} reader", daemon=True).start()
        try:
            while not self._intake.stop.is_set():
                with self._arrived:
                    self._arrived.wait_for(lambda: self._frames, timeout=_AWAY_S)
                    frame = self._frames.popleft() if self._frames else None
                yield frame
            yield None
        finally:
            self._closed = True

    def _read(self) -> None:
        delay_s = 0.25
        while not self._closed:
            cause = "the stream ended"
            try:
                for frame in read_frames(self._intake.source, self._dropped):
                    if self._closed:
                        return
                    delay_s = 0.25
                    self._keep(frame)
            except Exception as error:
                cause = str(error) if isinstance(error, VideoFault) else type(error).__name__
            self._intake.down(f"reconnecting: {cause}")
            time.sleep(delay_s)
            delay_s = min(2 * delay_s, _MAX_RECONNECT_DELAY_S)

    def _keep(self, frame: Frame) -> None:
        self._intake.heard("live")
        self._intake.monitor.count(self._name, "frames")
        with self._arrived:
            if len(self._frames) == _BUFFERED_FRAMES:
                self._dropped()
            self._frames.append(frame)
            self._arrived.notify()

    def _dropped(self) -> None:
        self._intake.monitor.count(self._name, "frames_dropped")
