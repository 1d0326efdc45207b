"""Video sources: a file, whose every frame is looked at, and a live stream, which never waits."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from pockmark.ingest.folder import stamp_of
from pockmark.ingest.frames import Frame, VideoFault, read_frames
from pockmark.ingest.intake import Intake
from pockmark.ingest.triggers import Trigger

_MAX_RECONNECT_DELAY_S = 5.0
# Enough to ride out the moment that a photo takes to save, and too few to lag.
_BUFFERED_FRAMES = 8


def run_video_file(intake: Intake, trigger: Trigger, file: Path) -> None:
    """A file that was left half done starts again. Its photos are the same, so none is doubled."""
    name, stat = intake.source.name, file.stat()
    if intake.spool.seen.of(name).get(str(file)) != stamp_of(stat):
        try:
            frames = read_frames(
                intake.source, lambda: intake.monitor.count(name, "frames_dropped")
            )
            for number, frame in enumerate(frames):
                intake.pause(0)
                intake.heard("reading")
                intake.monitor.count(name, "frames")
                if trigger(frame):
                    path = f"{file.name}/{number:07}.jpg"
                    intake.take(frame.jpeg(), path=path, taken_at=stat.st_mtime, is_file=False)
        except VideoFault as fault:
            cause = f"the video is cut off, damaged or not a video ({fault})"
            intake.take(None, path=file.name, taken_at=stat.st_mtime, is_file=False, fault=cause)
        intake.spool.seen.add(name, str(file), stamp_of(stat))
    intake.heard("finished")


def run_live(intake: Intake, trigger: Trigger) -> None:
    name = intake.source.name
    if latest := intake.spool.recall(name):
        trigger.resume_from(latest[1])
        intake.put(*latest)
    for frame in _Newest(intake):
        intake.monitor.lag.labels(name).set(time.time() - frame.arrived_at)
        if trigger(frame):
            moment = datetime.fromtimestamp(frame.arrived_at, UTC)
            path = f"{name}/{moment:%Y-%m-%dT%H-%M-%S.%f}Z.jpg"
            intake.take(frame.jpeg(), path=path, taken_at=frame.arrived_at, is_file=False)
        intake.monitor.sources[name].note = trigger.note


class _Newest:
    """Drains a stream on a thread of its own, and keeps its newest frames."""

    def __init__(self, intake: Intake) -> None:
        self._intake, self._name = intake, intake.source.name
        self._frames: deque[Frame] = deque(maxlen=_BUFFERED_FRAMES)
        self._arrived = threading.Condition()
        self._closed = False

    def __iter__(self) -> Iterator[Frame]:
        threading.Thread(target=self._read, name=f"{self._name} reader", daemon=True).start()
        try:
            while not self._intake.stop.is_set():
                with self._arrived:
                    if not self._arrived.wait_for(lambda: self._frames, timeout=0.2):
                        continue
                    frame = self._frames.popleft()
                yield frame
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
