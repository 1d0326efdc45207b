"""A drone's video, recorded and live."""

import json
import time

import numpy as np
import pytest

from flights import CANOPY, FPS, Radio, embed_subtitles, field, flight_in, path_of, write_video
from pockmark import Scanner
from pockmark.errors import UsageError
from pockmark.ingest.config import load_config
from rig import Mediamtx
from support import free_port, json_lines, need, saved, succeed, wait_for

# Along the middle column of plots, with a hover of 6 s half way.
STOPS = (2.25, -0.4), (2.25, 2, 4), (2.25, 2, 6), (2.25, 4.4, 4)
HOVER = range(4 * FPS, 10 * FPS)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Only every third frame is sharp."""
    need("scipy", "pymavlink", "shapefile")
    file = tmp_path_factory.mktemp("video") / "DJI_0001.MP4"
    write_video(file, field(), path_of(field(), *STOPS), sharp=lambda number: number % 3 == 0)
    return file


def assert_counts_its_strip(flight):
    """Against a scan of the whole field's picture, within the same strip."""

    half_m = 0.003 * (960 - 2 * 0.04 * 540) / 2
    strip = (np.array([2.25 - half_m, -1, 2.25 + half_m, 5]) + 1) / 0.003
    whole = Scanner(CANOPY, mm_per_px=3, region=tuple(strip)).scan(saved(field().rgb))
    assert sum(flight.survey.counts.values()) == pytest.approx(len(whole["marks"]), rel=0.04)


def test_a_recording_gives_its_sharp_frames_and_no_more_in_a_hover(rig, video):
    rig.configure({"name": "mavic", "url": str(video), "drone": True}, model=CANOPY)
    done = rig.once()
    assert done.returncode == 0, done.stderr
    flight = flight_in(rig.store)
    numbers = [int(frame.path[-11:-4]) for frame in flight.frames]
    assert flight.name == "mavic 2027-01-04"
    assert 9 <= len(numbers) <= 17
    assert all(number % 3 == 0 for number in numbers[:-1])
    assert sum(number in HOVER for number in numbers) <= 1
    assert_counts_its_strip(flight)
    assert rig.once().returncode == 0
    assert flight_in(rig.store).survey == flight.survey


def test_a_subtitle_track_serves_as_well_as_a_sidecar(video, tmp_path):
    embed_subtitles(video, tmp_path / "inside.mkv")
    beside, inside = (
        [f["geometry"] for f in json.loads(succeed("track", path).stdout)["features"]]
        for path in (video.parent, tmp_path)
    )
    assert len(beside) == 14 * FPS
    assert inside == beside


def test_a_card_s_video_without_telemetry_is_still_scanned_and_kept(rig, video):
    rig.save("DCIM/DJI_0001.MP4", video.read_bytes())
    rig.configure(
        {"name": "card", "folder": "incoming", "drone": True, "flight": "a"}, model=CANOPY
    )
    done = rig.once()
    assert "neither a .SRT sidecar nor a subtitle track" in done.stderr
    assert "of most, it has no position" in done.stderr
    assert len(rig.results()) == len(flight_in(rig.store).frames) >= 9
    rig.save("DCIM/dji_0001.srt", video.with_suffix(".SRT").read_bytes())
    assert rig.once().returncode == 0
    assert_counts_its_strip(flight_in(rig.store))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"folder": "incoming", "fov_deg": 80}, "fov_deg needs `drone: true`"),
        ({"url": "rtsp://a/b", "drone": True, "trigger": "every"}, "trigger is not for a drone"),
        ({"url": "rtsp://a/b", "drone": True, "mavlink": "udpin:127.0.0.1:1"}, "set fov_deg"),
        ({"url": "rtsp://a/b", "drone": True, "mavlink": "/bin/a.elf"}, "expected udpin:HOST:PORT"),
    ],
)
def test_wrong_settings(rig, source, words):
    rig.configure({"name": "a"} | source)
    with pytest.raises(UsageError, match=words):
        load_config(rig.config)


@pytest.mark.real_time
def test_a_live_flight_outlasts_a_cut_link(rig, video):
    """The link is cut in the hover, and comes back before the drone flies on."""
    path, port, clock = path_of(field(), *STOPS), free_port(), {"began": None, "from_s": 0}

    def attitude_now():
        passed_s = time.time() - clock["began"] if clock["began"] else 0
        return path[min(round((clock["from_s"] + passed_s) * FPS), len(path) - 1)]

    server, radio = rig.enter_context(Mediamtx(rig.folder)), Radio(port, attitude_now)
    rig.callback(radio.stop)
    source = {"name": "live", "url": server.url("rtmp", "drone"), "drone": True, "fov_deg": 71.6}
    rig.configure(source | {"mavlink": f"udpin:127.0.0.1:{port}", "video_delay_s": 0}, model=CANOPY)

    def fly_from(start_s):
        lives = rig.log_file.exists() and rig.log().count("live: live")
        clock.update(began=None, from_s=start_s)
        publisher, radio.is_linked = server.publish(video, "drone", start_s=start_s), True
        wait_for(lambda: rig.log().count("live: live") > lives)
        publisher.play()
        clock["began"] = time.time()
        return publisher

    rig.start()
    publisher = fly_from(0)
    time.sleep(4.5)
    publisher.stop()
    radio.is_linked = False
    wait_for(lambda: "reconnecting: " in rig.log().rpartition("live: live")[2])
    time.sleep(3)
    before = len(json_lines(succeed("photos", rig.store, "--jsonl").stdout))
    fly_from(9).join()
    wait_for(
        lambda: (
            time.sleep(1)
            or ((f := flight_in(rig.store)).survey and f.survey.frames == len(f.frames))
        )
    )
    flight = flight_in(rig.store)
    assert 5 <= before < len(flight.frames) <= 18
    assert all(frame.camera and not frame.fault for frame in flight.frames)
    assert_counts_its_strip(flight)
