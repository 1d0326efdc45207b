"""Holds each chosen photo on disk until its result is committed.

`queue/` has a file for each photo: one line of JSON, then its bytes. `latest/` has each live
source's last photo in the same form, and `damaged/` and `refused/` what is set apart.
`seen.sqlite` lists the files already taken.
"""

import errno
import hashlib
import heapq
import shutil
import threading
import time
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock, Timeout
from pydantic import ValidationError

from pockmark.errors import StoreError, too_new
from pockmark.store.capture import Capture
from pockmark.store.seen import SeenFiles
from pockmark.system.durable import PARTIAL_SUFFIX, make_folder, write_durably

FORMAT_VERSION = 2

# Intake stops short of a full disk, or the store could never write and the spool never drain.
_RESERVE_BYTES = 500e6
_RESERVE_SHARE = 0.05


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder, self._queue = folder, folder / "queue"
        marker = folder / "spool-version"
        version = marker.read_text().strip() if marker.exists() else None
        if version and (not version.isdecimal() or int(version) > FORMAT_VERSION):
            raise StoreError(too_new(f"the spool {folder}", version, FORMAT_VERSION))
        make_folder(self._queue)
        self._lock = FileLock(folder / "lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise StoreError(f"another pockmark ingest is using the spool {folder}") from None
        if version != str(FORMAT_VERSION):  # an older one differs only in having no flights
            write_durably(marker, f"{FORMAT_VERSION}\n".encode())
        for partial in folder.glob(f"*/.*{PARTIAL_SUFFIX}"):
            partial.unlink()
        self.seen = SeenFiles(folder / "seen.sqlite")
        self._changed = threading.Condition()
        self._held = {path.name for path in self._queue.glob("*.photo")}
        self._ready = sorted((0, name) for name in self._held)  # with how often each has failed
        self._deferred: list[tuple[float, tuple[int, str]]] = []

    def __len__(self) -> int:
        return len(self._held)

    def put(self, capture: Capture, photo: bytes, *, live: bool = False) -> None:
        """Raises `OSError` if there is no room. Live photos go ahead of any backlog of files."""
        disk = shutil.disk_usage(self.folder)
        if disk.free < min(_RESERVE_BYTES, _RESERVE_SHARE * disk.total) + 2 * len(photo):
            raise OSError(errno.ENOSPC, "the disk is nearly full")
        name = f"{0 if live else 1}-{capture.received_at:%Y%m%dT%H%M%S%f}-{capture.id}.photo"
        if name in self._held:
            return
        write_durably(self._queue / name, *_entry(capture, photo))
        with self._changed:
            self._held.add(name)
            heapq.heappush(self._ready, (0, name))
            self._changed.notify()

    def take(self, timeout_s: float) -> str | None:
        """The next entry's name. It stays in the spool until `remove`."""
        with self._changed:
            while self._deferred and self._deferred[0][0] <= time.monotonic():
                heapq.heappush(self._ready, heapq.heappop(self._deferred)[1])
            self._changed.wait_for(lambda: self._ready, timeout_s)
            return heapq.heappop(self._ready)[1] if self._ready else None

    def read(self, name: str) -> tuple[Capture, bytes]:
        return _read_entry(self._queue / name)

    def defer(self, name: str, delay_s: float, failures: int = 0) -> None:
        """Puts an entry back, behind those that have failed less often."""
        with self._changed:
            heapq.heappush(self._deferred, (time.monotonic() + delay_s, (failures, name)))

    def remove(self, name: str) -> None:
        (self._queue / name).unlink(missing_ok=True)
        self._held.discard(name)

    def set_aside(self, name: str, why: Literal["damaged", "refused"]) -> Path:
        """Keeps an entry that can never be sent, out of the way."""
        make_folder(self.folder / why)
        kept = self.folder / why / name
        if (self._queue / name).exists():
            (self._queue / name).replace(kept)
        self._held.discard(name)
        return kept

    def remember(self, capture: Capture, photo: bytes) -> None:
        write_durably(self._latest(capture.source), *_entry(capture, photo))

    def recall(self, source: str) -> tuple[Capture, bytes] | None:
        try:
            return _read_entry(self._latest(source))
        except StoreError:
            return None

    def _latest(self, source: str) -> Path:
        return self.folder / "latest" / f"{source}.photo"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.seen.close()
        self._lock.release()


def _entry(capture: Capture, photo: bytes) -> tuple[bytes, bytes]:
    return capture.model_dump_json().encode() + b"\n", photo


def _read_entry(path: Path) -> tuple[Capture, bytes]:
    try:
        with path.open("rb") as file:
            capture, photo = Capture.model_validate_json(file.readline()), file.read()
    except (FileNotFoundError, ValidationError) as error:
        raise StoreError(f"the spool's entry {path.name} is damaged") from error
    if capture.sha256 not in (None, hashlib.sha256(photo).hexdigest()):
        raise StoreError(f"the spool's entry {path.name} is damaged")
    return capture, photo
