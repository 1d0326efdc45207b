"""Frames from a camera, a stream or a video file, through PyAV."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import simplejpeg

from pockmark.ingest.config import SourceConfig
from pockmark.pipeline.interfaces import Array
from pockmark.runtimes.video_views import upright

OPEN_TIMEOUT_S = 10
READ_TIMEOUT_S = 5

_CAMERA_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
_LIVE_OPTIONS = {
    "rtsp_transport": "tcp",  # lost UDP packets smear frames
    "analyzeduration": "500000",
    "http_proxy": "",  # a camera's password goes to no proxy
}
_WITHOUT_CLOCK = ("mpjpeg", "mjpeg", "jpeg_pipe", "image2")


class VideoFault(Exception):
    """Its message is FFmpeg's short cause alone. FFmpeg's full one has the URL and its password."""


@dataclass(frozen=True)
class Frame:
    picture: av.VideoFrame
    time_s: float  # by the video's own clock
    arrived_at: float
    number: int = 0

    def rgb(self) -> Array:
        return upright(self.picture)

    @property
    def width_px(self) -> int:
        """When upright."""
        return self.picture.height if round(self.picture.rotation / 90) % 2 else self.picture.width

    def jpeg(self) -> bytes:
        return simplejpeg.encode_jpeg(self.rgb(), 95, colorsubsampling="444")


def read_frames(source: SourceConfig | Path, on_damage: Callable[[], None]) -> Iterator[Frame]:
    """Until the video ends. After damage, frames are skipped up to the next keyframe."""
    try:
        with _open(source) as container:
            if not container.streams.video:
                raise VideoFault("it has no video")
            stream = container.streams.video[0]
            if is_file := isinstance(source, Path):
                stream.codec_context.thread_type = "AUTO"  # faster, at a few frames of delay
            own_clock = is_file or container.format.name not in _WITHOUT_CLOCK
            intact, numbers = False, itertools.count()
            for packet in container.demux(stream):
                try:
                    pictures = packet.decode()
                except av.InvalidDataError:
                    pictures, intact = [], False
                    on_damage()
                for picture in pictures:
                    assert isinstance(picture, av.VideoFrame)
                    intact = (intact or picture.key_frame) and not (
                        picture.is_corrupt or packet.is_corrupt
                    )
                    if not intact:
                        on_damage()
                        continue
                    time_s = picture.time if own_clock else None
                    time_s = time.monotonic() if time_s is None else time_s
                    yield Frame(picture, time_s, time.time(), next(numbers))
    except av.ExitError:
        raise VideoFault("it did not answer in time") from None
    except (av.FFmpegError, OSError) as error:
        raise VideoFault(error.strerror or type(error).__name__) from None


def _open(source: SourceConfig | Path) -> av.container.InputContainer:
    timeout = (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
    if isinstance(source, Path):
        return av.open(f"file:{source}")
    if source.url:
        url = source.url.get_secret_value()
        # The FFmpeg of PyAV 15 crashes the process if RTMP is given any option.
        return av.open(
            url, options={} if url.startswith("rtmp") else _LIVE_OPTIONS, timeout=timeout
        )
    device = str(source.device)
    if sys.platform == "linux" and device.isdecimal():
        device = f"/dev/video{device}"
    elif sys.platform == "win32":
        device = f"video={device}"
    options = {"video_size": source.video_size} if source.video_size else {}
    if sys.platform == "darwin":
        options["framerate"] = "30"  # its default, 29.97, is one that few cameras offer
    return av.open(
        device, format=_CAMERA_FORMATS.get(sys.platform), options=options, timeout=timeout
    )
