"""The frames of a video that stand in for photos of a plot."""

import io
from typing import TYPE_CHECKING

import cv2
import numpy as np
import simplejpeg

from pockmark.errors import PhotoError
from pockmark.pipeline.interfaces import Array
from pockmark.schema.limits import MAX_MEGAPIXELS, check_file_size

if TYPE_CHECKING:
    import av

FRAMES = 8

_CANDIDATES = 5  # for each frame taken
_STILL_BRANDS = (b"heic", b"heix", b"heif", b"mif1", b"msf1", b"hevc", b"avif")


def container_of(data: bytes) -> str | None:
    """Named outright, since other formats that FFmpeg knows may open files and addresses."""
    if data[4:8] == b"ftyp":
        return None if data[8:12] in _STILL_BRANDS else "mov"
    if data[:4] == b"RIFF" and data[8:12] == b"AVI ":
        return "avi"
    return "matroska" if data[:4] == b"\x1a\x45\xdf\xa3" else None


def is_video(data: bytes) -> bool:
    return container_of(data) is not None


def still_of(data: bytes) -> bytes:
    """A photo, or the first view of a video."""
    return video_views(data)[0] if is_video(data) else data


def upright(frame: "av.VideoFrame") -> Array:
    """A phone's video is stored on its side."""
    turns = round(frame.rotation / 90)
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), turns))


def video_views(data: bytes) -> list[bytes]:
    """The sharpest frame of each equal part, as a JPEG."""
    import av

    check_file_size(len(data))
    best: dict[int, tuple[float, av.VideoFrame]] = {}
    try:
        with av.open(io.BytesIO(data), "r", format=container_of(data)) as video:
            count = sum(packet.size > 0 for packet in video.demux(video=0))
        with av.open(io.BytesIO(data), "r", format=container_of(data)) as video:
            stream = video.streams.video[0]
            if stream.width * stream.height > MAX_MEGAPIXELS * 10**6 / FRAMES:
                raise PhotoError(f"the video is too large: {stream.width} x {stream.height} pixels")
            stream.codec_context.thread_type = "AUTO"
            for index, frame in enumerate(video.decode(stream)):
                if index % max(1, count // (FRAMES * _CANDIDATES)) == 0:
                    part = min(index * FRAMES // count, FRAMES - 1)
                    detail = cv2.Laplacian(frame.to_ndarray(format="gray"), cv2.CV_16S)
                    sharpness = float(cv2.norm(detail, cv2.NORM_L2))
                    if part not in best or sharpness > best[part][0]:
                        best[part] = sharpness, frame
    except (av.FFmpegError, IndexError) as error:
        cause = getattr(error, "strerror", "it has no pictures")
        raise PhotoError(f"the video is cut off or damaged ({cause})") from error
    if not best:
        raise PhotoError("the video has no frames")
    return [simplejpeg.encode_jpeg(upright(frame), 95) for _, frame in best.values()]
