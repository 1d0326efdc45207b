"""Listens to an autopilot, and keeps its recent poses. It never sends a command."""

import contextlib
import math
import os
import threading
import time
from collections import deque
from typing import Any, Self

from scipy.spatial.transform import Rotation

from pockmark.schema.pose import Pose
from pockmark.telemetry.timeline import Fix, fix_at

os.environ.setdefault("MAVLINK20", "1")  # read as it loads; version 2 reads version 1 too

from pymavlink import mavutil

_SILENCE_S = 5
_KEPT = 6000  # two minutes at the highest usual rate
_FIX_3D, _UNKNOWN_HEADING = 3, 65535
_FLAG_YAW_IN_EARTH_FRAME, _FLAG_YAW_LOCK, _FLAG_YAW_IN_VEHICLE_FRAME = 64, 16, 32


class Autopilot:
    """Reconnects by itself. Poses are timed by their arrival, as live frames are."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._fixes: deque[Fix] = deque(maxlen=_KEPT)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_listening, daemon=True)
        self._has_fix = True
        self._accuracy_m: float | None = None
        self._gimbal: dict[str, float] = {}
        self._gimbal_follows_body = True
        self.fault: str | None = "nothing heard yet"

    def pose_at(self, moment: float) -> Pose:
        with self._lock:
            fix = fix_at(list(self._fixes), moment)
        return fix.pose if fix else Pose()

    def _keep_listening(self) -> None:
        while not self._closed.is_set():
            try:
                with contextlib.closing(self._connect()) as link:
                    self._listen(link)
                self.fault = "the link is silent"
            except (OSError, ImportError) as error:
                self.fault = getattr(error, "strerror", None) or str(error)
                self._closed.wait(1)

    def _connect(self) -> Any:
        link = mavutil.mavlink_connection(self._address, dialect="ardupilotmega", retries=0)
        # On a closed connection, pymavlink prints and tries again at once, for ever.
        link.handle_eof = link.handle_disconnect = _hang_up
        return link

    def _listen(self, link: Any) -> None:
        heard_at = greeted_at = time.monotonic() - 1
        while not self._closed.is_set() and time.monotonic() - heard_at < _SILENCE_S:
            # A router that we dial sends nothing until it has heard of us.
            if self._address.startswith("udpout") and time.monotonic() - greeted_at >= 1:
                kinds = mavutil.mavlink
                link.mav.heartbeat_send(kinds.MAV_TYPE_CAMERA, kinds.MAV_AUTOPILOT_INVALID, 0, 0, 0)
                greeted_at = time.monotonic()
            if (message := link.recv_match(blocking=True, timeout=0.2)) is not None:
                heard_at = time.monotonic()
                self.hear(message, time.time())

    def hear(self, message: Any, moment: float) -> None:
        match message.get_type():
            case "GPS_RAW_INT":
                self._has_fix = message.fix_type >= _FIX_3D
                self._accuracy_m = getattr(message, "h_acc", 0) / 1000 or None
            case "GIMBAL_DEVICE_ATTITUDE_STATUS" if 0.5 < math.hypot(*message.q) < 1.5:
                # In a gimbal's own order, which unlike an aircraft's is unambiguous straight down.
                turned = Rotation.from_quat([*message.q[1:], message.q[0]])
                yaw, roll, pitch = turned.as_euler("ZXY", degrees=True).tolist()
                self._gimbal = {"roll_deg": roll, "pitch_deg": pitch, "yaw_deg": yaw}
                in_earth_frame = message.flags & (_FLAG_YAW_IN_EARTH_FRAME | _FLAG_YAW_LOCK)
                self._gimbal_follows_body = bool(
                    message.flags & _FLAG_YAW_IN_VEHICLE_FRAME or not in_earth_frame
                )
            case "MOUNT_ORIENTATION":
                angles = (message.roll, message.pitch, message.yaw)
                self._gimbal = dict(zip(("roll_deg", "pitch_deg", "yaw_deg"), angles, strict=True))
            case "GLOBAL_POSITION_INT":
                with self._lock:
                    self._fixes.append(Fix(moment, None, self._pose(message)))
                self.fault = None if self._fixes[-1].pose.has_position else "it has no GPS fix"

    def _pose(self, position: Any) -> Pose:
        heading = None if position.hdg == _UNKNOWN_HEADING else position.hdg / 100
        yaw: float | None = self._gimbal.get("yaw_deg", 0)
        if self._gimbal_follows_body:
            yaw = None if heading is None else heading + (yaw or 0)
        return Pose.recorded(
            **self._gimbal | {"yaw_deg": yaw},
            latitude=position.lat / 1e7 if self._has_fix else None,
            longitude=position.lon / 1e7,
            height_m=position.relative_alt / 1000,
            altitude_m=position.alt / 1000,
            accuracy_m=self._accuracy_m,
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()


def _hang_up() -> None:
    raise ConnectionResetError("the connection was closed")
