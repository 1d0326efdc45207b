"""Rendered bench video, from files and through a real streaming server."""

import http.server
import struct
import threading
import time
from urllib.parse import quote

import av
import cv2
import numpy as np
import pytest

from pockmark.ingest.frames import Frame
from pockmark.ingest.scene import Inspector
from pockmark.ingest.triggers import Interval, Settle
from pockmark.inputs.bundle import load_bundle
from pockmark.render.video import BenchVideo
from rig import PASSWORD, Mediamtx, end
from support import WEEVIL, free_port, leaf_photo, root_scene, saved, total, wait_for


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    video = BenchVideo(7, seed=3, fps=10)
    video.file = tmp_path_factory.mktemp("video") / "bench.mp4"
    video.save(video.file)
    video.labels = [label for label, _, _ in video.presented]
    return video


@pytest.fixture
def mediamtx(tmp_path):
    with Mediamtx(tmp_path) as server:
        yield server


def labels(results):
    return [f"{result['sample']} {result['section']}" for result in results]


def test_each_presentation_in_a_file_gives_one_result(rig, bench):
    rig.configure({"name": "film", "url": str(bench.file), "replication": "02"}, model=WEEVIL)
    assert rig.once().returncode == 0
    results = rig.results()
    assert labels(results) == bench.labels
    assert {result["replication"] for result in results} == {"2"}
    true = sum(count for _, count, _ in bench.presented)
    assert sum(map(total, results)) == pytest.approx(true, rel=0.1)
    (rig.store / "spool/seen.sqlite").unlink()  # as if killed before it was noted as done
    assert rig.once().returncode == 0
    assert rig.results() == results


def test_every_frame_and_an_interval(rig, tmp_path):
    with av.open(tmp_path / "turned.mp4", "w") as container:
        stream = container.add_stream("libx264", 10)
        stream.codec_context.width, stream.codec_context.height = 320, 240
        for _ in range(25):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.zeros((240, 320, 3), np.uint8)))
            )
        container.mux(stream.encode())
    url, file = str(tmp_path / "turned.mp4"), bytearray((tmp_path / "turned.mp4").read_bytes())
    # A quarter turn in the track's matrix, as a phone writes it.
    struct.pack_into(">5i", file, file.rindex(b"tkhd") + 44, 0, 2**16, 0, -(2**16), 0)
    (tmp_path / "turned.mp4").write_bytes(file)
    rig.configure(
        {"name": "all", "url": url, "trigger": "every"},
        {"name": "some", "url": url, "trigger": "interval", "interval_s": 1},
    )
    assert rig.once().returncode == 0
    taken = [(result["capture"]["source"], result["source"]) for result in rig.results()]
    assert sum(source == "all" for source, _ in taken) == 25
    assert [path[-6:-4] for source, path in taken if source == "some"] == ["00", "10", "20"]
    assert {(r["width"], r["height"], r["sample"]) for r in rig.results()} == {(240, 320, None)}


def test_a_file_that_is_no_video_is_recorded(rig):
    rig.save("film.mp4", b"no video")
    rig.configure({"name": "film", "url": "incoming/film.mp4", "trigger": "every"})
    assert rig.once().returncode == 1
    assert "not a video" in rig.results()[0]["error"]


def test_an_interval_survives_a_clock_that_starts_again():
    trigger = Interval(2)
    times = [100, 101, 102, 103, 0, 1, 2]
    assert [t for t in times if trigger(Frame(None, t, 0))] == [100, 102, 0, 2]


def taken_from(*scenes):
    """Which of the scenes, each held for some seconds, the settle trigger takes."""
    trigger, rng = Settle(Inspector(load_bundle(WEEVIL)), 0.5), np.random.default_rng(0)
    noises = [rng.integers(0, 7, scenes[0][0].shape, np.uint8) for _ in range(3)]
    timeline = [
        (index, rgb)
        for index, (rgb, seconds) in enumerate(scenes)
        for _ in range(round(5 * seconds))
    ]
    return [
        index
        for tick, (index, rgb) in enumerate(timeline)
        if trigger(Frame(av.VideoFrame.from_ndarray(cv2.add(rgb, noises[tick % 3])), tick / 5, 0))
    ]


def test_light_is_not_news():
    rgb = root_scene().rgb
    lit = [cv2.convertScaleAbs(rgb, alpha=gain) for gain in (0.5, 1.3, 0.02, 1)]
    slope = (rgb * np.linspace(0.5, 1, rgb.shape[1])[:, None]).astype(np.uint8)
    assert taken_from((rgb, 1), *((scene, 3) for scene in [*lit, slope])) == [0]


def test_a_root_put_back_after_an_empty_bench_is_news():
    scene = root_scene()
    empty = np.full_like(scene.rgb, np.median(scene.rgb[:20], axis=(0, 1)))
    assert taken_from((empty, 1), (scene.rgb, 1), (empty, 1), (scene.rgb, 1)) == [1, 3]


def test_an_unevenly_lit_bench_is_no_arm():
    rgb = root_scene().rgb
    y, x = np.ogrid[-1 : 1 : rgb.shape[0] * 1j, -1 : 1 : rgb.shape[1] * 1j]
    vignetted = (rgb * (1 - 0.4 * x**2 - 0.1 * y**2)[..., None]).astype(np.uint8)
    assert taken_from((vignetted, 1)) == [0]


def test_focus_is_waited_for_but_not_for_ever():
    sharp = root_scene().rgb
    soft = cv2.GaussianBlur(sharp, (0, 0), 6)
    assert taken_from((soft, 1.4), (sharp, 1.4)) == [1]
    assert taken_from((soft, 4), (sharp, 1.4), (soft, 4)) == [0, 1]


@pytest.mark.real_time
def test_a_live_camera_through_restarts_beside_dead_ones(rig, bench, mediamtx, server):
    rig.configure(
        {"name": "camera", "url": mediamtx.url("rtsp", "bench")},
        {"name": "unplugged", "device": str(rig.folder / "video9")},
        {"name": "absent", "url": f"rtsp://admin:{quote(PASSWORD)}@127.0.0.1:{free_port()}/x"},
        model=WEEVIL,
        server=server,
    )
    daemon = rig.start()
    wait_for(lambda: "camera: reconnecting" in rig.log())
    # The camera comes up with the first root already lying there, and stays on it.
    lying_s = int(bench.presented[0][2]) + 1
    still = mediamtx.publish(bench.file, "bench", start_s=lying_s)
    rig.wait_for_results(1)
    daemon.kill()
    daemon.wait()
    still.stop()
    end(mediamtx.process)
    mediamtx.start()
    camera, daemon = mediamtx.publish(bench.file, "bench", start_s=lying_s), rig.start()
    wait_for(lambda: rig.log().count("camera: live") == 2)
    wait_for(lambda: rig.metric("pockmark_frames_total", source="camera") > 15)
    camera.play()
    camera.join()
    assert labels(rig.wait_for_results(len(bench.labels), 20)) == bench.labels
    assert rig.metric("pockmark_source_up", source="absent") == 0
    assert "unplugged: reconnecting: No such file" in rig.log()
    everything = rig.log() + rig.metrics_text()
    daemon.terminate()
    assert daemon.wait(20) == 0
    everything += "".join(p.read_text("latin-1") for p in rig.store.rglob("*") if p.is_file())
    assert "s3cr" + "@t" not in everything
    assert "s3cr%40t" not in everything


@pytest.mark.real_time
@pytest.mark.parametrize("scheme", ["rtmp", "srt"])
def test_other_protocols(rig, bench, mediamtx, scheme):
    mediamtx.publish(bench.file, "bench", start_s=int(bench.presented[0][2]) + 1)
    rig.configure({"name": "camera", "url": mediamtx.url(scheme, "bench")}, model=WEEVIL)
    rig.start()
    assert labels(rig.wait_for_results(1, 40)) == bench.labels[:1]


def test_an_mjpeg_camera_that_hangs_is_reconnected(rig):
    visits, over = [], threading.Event()
    photo = saved(cv2.resize(cv2.imdecode(np.frombuffer(leaf_photo(), np.uint8), 1), (1024, 512)))

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n"
            )
            for _ in range(25):
                head = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(photo)
                self.wfile.write(head + photo + b"\r\n")
                time.sleep(0.05)
            over.wait()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as camera:
        threading.Thread(target=camera.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{camera.server_port}/video"
        rig.configure({"name": "camera", "url": url, "trigger": "interval", "interval_s": 0.5})
        rig.start()
        try:
            wait_for(lambda: len(visits) > 1)
            assert rig.wait_for_results(2)[0]["width"] == 1024
        finally:
            over.set()
            camera.shutdown()
