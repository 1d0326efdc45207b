"""A drone as a source: its memory card, a recorded video, or a live stream beside MAVLink."""

import contextlib
import logging
import os
import time
from functools import lru_cache
from pathlib import Path

from pockmark.errors import PhotoError, TelemetryError
from pockmark.ingest.folder import PATIENCE_S, FolderSource, Pending, stamp_of
from pockmark.ingest.frames import Frame
from pockmark.ingest.ground_trigger import NewGround
from pockmark.ingest.intake import Intake
from pockmark.ingest.monitor import event
from pockmark.ingest.video import read_video, run_live
from pockmark.inputs.files import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from pockmark.schema.pose import Pose
from pockmark.telemetry.mavlink import Autopilot
from pockmark.telemetry.photo import read_exposure
from pockmark.telemetry.subtitles import read_subtitles, sidecar_of
from pockmark.telemetry.timeline import Fix, fix_at


def read_drone(intake: Intake, *, once: bool) -> None:
    source = intake.source
    if source.folder:
        Card(intake, source.folder, once).run(once=once)
    elif file := source.video_file:
        stamp = _with_sidecar(file, file.stat())
        if intake.spool.seen.of(source.name).get(str(file)) != stamp:
            _read_recording(intake, file, file.name)
            intake.spool.seen.add(source.name, str(file), stamp)
        intake.heard("finished")
    else:
        _read_live(intake)


class Card(FolderSource):
    """Every photo is kept, and of each video the frames that show new ground."""

    suffixes = PHOTO_SUFFIXES | VIDEO_SUFFIXES

    def __init__(self, intake: Intake, folder: Path, once: bool) -> None:
        super().__init__(intake, folder)
        # A video is large, and its sidecar may be copied after it.
        self._video_quiet_s = 0 if once else PATIENCE_S

    def _stamp(self, path: str, stat: os.stat_result) -> str:
        return _with_sidecar(self._folder / path, stat) if _is_video(path) else stamp_of(stat)

    def _try(self, path: str, pending: Pending) -> None:
        if not _is_video(path):
            super()._try(path, pending)
        elif time.monotonic() >= pending.next_try + self._video_quiet_s:
            _read_recording(self._intake, self._folder / path, path)
            self._done(path)

    def _take(self, photo: bytes, path: str, modified_at: float) -> None:
        pose, width_px, taken_at = Pose(), 1, modified_at
        # One that cannot be read is scanned like any other, which names its fault.
        with contextlib.suppress(PhotoError, ValueError, OSError):
            exposure = read_exposure(photo)
            pose, width_px = exposure.pose, exposure.size_wh[0]
            taken_at = exposure.time.timestamp() if exposure.time else modified_at
        self._intake.take_aerial(photo, pose, width_px, path=path, taken_at=taken_at)


def _is_video(path: str) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def _with_sidecar(video: Path, stat: os.stat_result) -> str:
    with contextlib.suppress(OSError):
        if sidecar := sidecar_of(video):
            return f"{stamp_of(stat)} {stamp_of(sidecar.stat())}"
    return stamp_of(stat)


def _keep(intake: Intake, frame: Frame, pose: Pose, path: str, taken_at: float) -> None:
    intake.take_aerial(
        frame.jpeg(), pose, frame.width_px, path=path, taken_at=taken_at, is_file=False
    )


def _read_recording(intake: Intake, file: Path, path: str) -> None:
    fixes: list[Fix] = []
    try:
        subtitles = read_subtitles(file)
        fixes = sorted(subtitles.fixes, key=lambda fix: fix.seconds or 0)
        warnings = subtitles.warnings()
    except TelemetryError as error:
        warnings = [f"its frames have no position, as {error}"]
    for warning in warnings:
        event("telemetry", f"{path}: {warning}", logging.WARNING, source=intake.source.name)
    dated = (f.time.timestamp() - (f.seconds or 0) for f in fixes if f.time and f.time.year > 2000)
    began_at = next(dated, None)

    def pose_of(frame: Frame) -> Pose:
        fix = fix_at(fixes, frame.time_s)
        return (fix.pose if fix else Pose()).filled_from(intake.source)

    def keep(frame: Frame, own_path: str, modified_at: float) -> None:
        _keep(intake, frame, pose_of(frame), own_path, (began_at or modified_at) + frame.time_s)

    read_video(intake, NewGround(intake.source.overlap_pct, pose_of), file, path, keep)


def _read_live(intake: Intake) -> None:
    source = intake.source
    with Autopilot(source.mavlink) if source.mavlink else contextlib.nullcontext() as autopilot:

        @lru_cache(maxsize=8)  # the autopilot forgets, and a hover may be long
        def pose_at(moment: float) -> Pose:
            pose = autopilot.pose_at(moment - source.video_delay_s) if autopilot else Pose()
            return pose.filled_from(source)

        def keep(frame: Frame, path: str, taken_at: float) -> None:
            pose = pose_at(frame.arrived_at)
            cause = (autopilot.fault or "none came in time") if autopilot else "mavlink is not set"
            trouble = f"{source.name}: frames are kept, but have no position: {cause}"
            intake.monitor.trouble("telemetry", None if pose.has_position else trouble)
            _keep(intake, frame, pose, path, taken_at)

        run_live(intake, NewGround(source.overlap_pct, lambda f: pose_at(f.arrived_at)), keep)
