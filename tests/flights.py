"""Rendered flights as cards, videos and MAVLink, and checks of what was made of them."""

import csv
import itertools
import socket
import threading
import time
from dataclasses import astuple
from functools import cache

import av
import cv2
import numpy as np

from pockmark.drone.flight import Flight
from pockmark.drone.previews import preview_of
from pockmark.drone.tally import tallied
from pockmark.render.field import Attitude, Field, to_lon_lat
from pockmark.store.store import Store

CANOPY = "canopy-synthetic"
CLASSES = ("healthy", "partial", "severe")
VIDEO_WH, FPS = (960, 540), 10


@cache
def field(genotypes=3, rows=2, seed=31, mm_per_px=3):
    return Field(genotypes, rows, seed=seed, mm_per_px=mm_per_px)


def true_counts(folder):
    with (folder / "truth.csv").open() as file:
        return {
            row["plot_id"]: [int(row[name]) for name in CLASSES] for row in csv.DictReader(file)
        }


def flight_in(folder, name=None):
    with Store(folder) as store:
        flight = tallied(store, Flight.load(store, name).name)
        assert flight.frames
        return flight


def path_of(ground, *stops):
    """An attitude for each frame. A stop is east, north and the seconds that it takes to reach."""
    rng, height, path = np.random.default_rng(5), ground.height_for(VIDEO_WH), []
    for start, (*end, seconds) in itertools.pairwise(stops):
        for east, north in np.linspace(start[:2], end, round(seconds * FPS), endpoint=False):
            sway = rng.normal(0, 0.004, 3)
            path.append(Attitude(east + sway[0], north + sway[1], height, 100 * sway[2]))
    return path


def subtitle(attitude, number, rng):
    recorded = np.array([[attitude.east, attitude.north]]) + rng.normal(0, 0.7, 2)
    longitude, latitude = to_lon_lat(recorded)[0]
    return (
        f'<font size="28">FrameCnt: {number + 1}\n2027-01-04 10:00:{number / FPS:06.3f}\n'
        f"[focal_len: 24.00] [latitude: {latitude:.6f}] [longitude: {longitude:.6f}] "
        f"[rel_alt: {attitude.height:.3f} abs_alt: 1150.000] </font>"
    )


def write_video(file, ground, path, *, sharp=lambda number: True, keyframes=FPS):
    """With its sidecar."""
    with av.open(str(file), "w") as container:
        options = {"preset": "ultrafast", "crf": "23", "g": str(keyframes)}
        stream = container.add_stream("libx264", FPS, options)
        stream.codec_context.width, stream.codec_context.height = VIDEO_WH
        for number, attitude in enumerate(path):
            rgb = ground.seen_from(attitude, VIDEO_WH)
            rgb = rgb if sharp(number) else cv2.blur(rgb, (1, 7))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())
    rng = np.random.default_rng(6)

    def clock(number):
        return f"00:{number // FPS // 60:02}:{number / FPS % 60:06.3f}".replace(".", ",")

    records = (
        f"{n + 1}\n{clock(n)} --> {clock(n + 1)}\n{subtitle(attitude, n, rng)}\n\n"
        for n, attitude in enumerate(path)
    )
    file.with_suffix(".SRT").write_text("".join(records))


def embed_subtitles(video, out):
    """Moves the sidecar into the video, as a track."""
    with av.open(video) as pictures, av.open(video.with_suffix(".SRT")) as texts:
        sources = [pictures.streams[0], texts.streams[0]]
        with av.open(out, "w") as container:
            streams = [container.add_stream_from_template(source) for source in sources]
            for source, stream in zip((pictures, texts), streams, strict=True):
                for packet in filter(lambda packet: packet.size, source.demux()):
                    packet.stream = stream
                    container.mux(packet)


class Radio(threading.Thread):
    """An autopilot that reports where `attitude_now` says, over UDP on loopback."""

    def __init__(self, port, attitude_now):
        super().__init__(daemon=True)
        self.port, self.attitude_now = port, attitude_now
        self.is_linked, self.stopped = True, threading.Event()
        self.start()

    def run(self):
        from pymavlink.dialects.v20 import common

        link, rng = common.MAVLink(None, 1, 1), np.random.default_rng(7)
        with socket.socket(type=socket.SOCK_DGRAM) as out:
            while not self.stopped.wait(0.1):
                east, north, height, yaw, *_ = astuple(self.attitude_now())
                place = to_lon_lat(np.array([[east, north]]) + rng.normal(0, 0.5, 2))[0]
                longitude, latitude = (round(1e7 * degrees) for degrees in place)
                message = link.global_position_int_encode(
                    *(int(time.monotonic()), latitude, longitude, 1_150_000, round(1000 * height)),
                    *(0, 0, 0, round(yaw % 360 * 100) % 36000),
                )
                if self.is_linked:
                    out.sendto(message.pack(link), ("127.0.0.1", self.port))

    def stop(self):
        self.stopped.set()
        self.join()


def misses_m(folder):
    """How far apart the two views of a feature land, for each pair of frames that overlap.

    The features are SIFT's, which the fit never saw. They are checked by epipolar geometry alone,
    so treetops and roofs stay among them.
    """
    with Store(folder) as store:
        frames, finder, seen = Flight.load(store).frames, cv2.SIFT.create(3000), []
        for frame in frames:
            photo = np.frombuffer(store.photo(frame.file), np.uint8)
            grey = cv2.imdecode(photo, cv2.IMREAD_REDUCED_GRAYSCALE_4)
            points, descriptors = finder.detectAndCompute(grey, None)
            zoom = preview_of(store, frame.file).size_wh[0] / grey.shape[1]
            seen.append((zoom * (cv2.KeyPoint.convert(points) + 0.5), descriptors))
    misses = {}
    for a, b in itertools.combinations(range(len(frames)), 2):
        near = cv2.BFMatcher().knnMatch(seen[a][1], seen[b][1], 2)
        pairs = [(m.queryIdx, m.trainIdx) for m, n in near if m.distance < 0.7 * n.distance]
        if len(pairs) >= 30:
            one, other = (
                seen[at][0][own] for at, own in zip((a, b), np.transpose(pairs), strict=True)
            )
            fits = cv2.findFundamentalMat(one, other, cv2.FM_RANSAC, 6)[1][:, 0] > 0
            apart = frames[a].camera.to_ground(one) - frames[b].camera.to_ground(other)
            misses[a, b] = np.linalg.norm(apart[fits], axis=1)
    return misses
