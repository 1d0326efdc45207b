"""A hot folder. It is listed again and again, since network shares send no events."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from pockmark.errors import PhotoError
from pockmark.ingest.intake import Intake
from pockmark.inputs.files import PHOTO_SUFFIXES, natural_order, read_photo, walk_photos

POLL_S = 0.25
# A file must have kept its size and times for this long.
_QUIET_S = 0.5
# What cannot be read for this long is recorded as an error, and is still tried now and then.
PATIENCE_S = 8.0


def stamp_of(stat: os.stat_result) -> str:
    """The change time tells new bytes even where a copy kept the old size and date."""
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


@dataclass
class Pending:
    stamp: str
    since: float
    next_try: float
    reported: bool = False


class FolderSource:
    suffixes = PHOTO_SUFFIXES

    def __init__(self, intake: Intake, folder: Path) -> None:
        self._intake, self._folder, self._name = intake, folder, intake.source.name
        self._seen = intake.spool.seen.of(self._name)
        self._pending: dict[str, Pending] = {}

    def run(self, *, once: bool) -> None:
        while True:
            started = time.monotonic()
            faults = self._list()
            # A large share gets time to breathe.
            rest_s = max(POLL_S, 4 * (time.monotonic() - started))
            if faults:
                self._intake.down(faults[0])
            else:
                self._intake.heard("watching")
            for path in sorted(self._pending, key=natural_order):
                self._intake.pause(0)
                self._try(path, self._pending[path])
            if once and all(pending.reported for pending in self._pending.values()):
                self._intake.monitor.failed |= bool(faults)
                return
            self._intake.pause(min(rest_s, _QUIET_S) if once else rest_s)

    def _list(self) -> list[str]:
        """Brings the pending files up to date, and returns what could not be listed."""
        faults: list[str] = []
        pending, now = {}, time.monotonic()
        for path, entry in walk_photos(self._folder, faults.append, self.suffixes):
            try:
                stat = entry.stat()
            except OSError:  # gone again, or a link to nothing
                continue
            stamp, known = self._stamp(path, stat), self._pending.get(path)
            if known and known.stamp == stamp:
                pending[path] = known
            elif self._seen.get(path) != stamp:
                is_old = time.time() - max(stat.st_mtime, stat.st_ctime) > PATIENCE_S
                pending[path] = Pending(stamp, now, now if is_old else now + _QUIET_S)
        self._pending = pending
        return faults

    def _try(self, path: str, pending: Pending) -> None:
        now, file = time.monotonic(), self._folder / path
        if now < pending.next_try:
            return
        try:
            photo = read_photo(file)
            stat = file.stat()
        except PhotoError as error:
            # Empty for now, locked by its writer, or on a share that has just dropped out.
            if now - pending.since > PATIENCE_S and not pending.reported and file.exists():
                self._intake.take(None, path=path, taken_at=time.time(), fault=str(error))
                pending.reported = True
            pending.next_try = now + (PATIENCE_S if pending.reported else 0)
            return
        except OSError:
            return
        if stamp_of(stat) == pending.stamp:
            self._take(photo, path, stat.st_mtime)
            self._done(path)

    def _stamp(self, path: str, stat: os.stat_result) -> str:
        return stamp_of(stat)

    def _take(self, photo: bytes, path: str, modified_at: float) -> None:
        self._intake.take(photo, path=path, taken_at=modified_at)

    def _done(self, path: str) -> None:
        self._seen[path] = stamp = self._pending.pop(path).stamp
        self._intake.spool.seen.add(self._name, path, stamp)
