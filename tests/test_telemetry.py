"""Positions and poses, from every kind of file."""

import io
import json
import socket
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD

from pockmark.errors import PhotoError, TelemetryError
from pockmark.render.field import Attitude, as_drone_photo
from pockmark.schema.pose import Pose
from pockmark.telemetry.photo import read_exposure
from pockmark.telemetry.subtitles import parse_subtitles
from pockmark.telemetry.timeline import Fix, fix_at, with_headings
from support import assert_one_line, call, need, wait_for

GREY = np.full((30, 40, 3), 128, np.uint8)
RECENT = "[latitude: 0.525100] [longitude: 32.615400] [rel_alt: 12.300 abs_alt: 1162.000]"


def srt(*texts):
    cues = (f"00:00:{n:02},000 --> 00:00:{n + 1:02},000" for n in range(len(texts)))
    return "".join(f"{n + 1}\n{cue}\n{texts[n]}\n\n" for n, cue in enumerate(cues))


def poses(text):
    return [fix.pose for fix in parse_subtitles(text.encode()).fixes]


def track(*paths):
    done = call("track", *paths)
    collection = json.loads(done.stdout)
    assert collection["type"] == "FeatureCollection"
    return collection["features"], done


@pytest.mark.parametrize(
    ("name", "count", "first", "height_m", "words"),
    [
        ("MAVIC3.srt", 12318, [-3.3744, 3.41531], -2.4, ""),
        ("air2s.srt", 17, [2.234156, 41.424724], None, ""),
        ("air3S_clip.SRT", 5, [-84.17616, 34.270373], 0, ""),
        ("broken_incomplete.SRT", 19, [-58.4563, -34.7383], 20.1, "cut off: record 20"),
        ("matrice_300.srt", 381, [-6.112, 36.6146], 0.3, ""),
        ("mavic_2_style.SRT", 468, [149.0251, -20.2533], None, ""),
        ("mavic_air2.srt", 25, [2.162162, 41.420684], None, ""),
        ("mavic_mini.SRT", 117, [-121.7458, 48.0771], 200.7, ""),
        ("mavic_pro.SRT", 468, [149.0251, -20.2533], 1.9, ""),
        ("neo2_clip_nogps.SRT", 3, [-84.861966, 32.848932], 0.4, "3 of 6 records have no GPS fix"),
        ("old_format.SRT", 468, [149.0251, -20.2533], 1.9, ""),
        ("p4_rtk.SRT", 55, [-58.851745, -34.237922], 85.8, ""),
        ("broken_empty.SRT", 0, None, None, "the file is empty"),
        ("mavic_air.SRT", 0, None, None, "no record has a position"),
    ],
)
def test_real_sidecars(data, name, count, first, height_m, words):
    points, done = track(data / "drone-telemetry" / name)
    assert (len(points), done.returncode) == (count, 0 if count else 1)
    assert words in done.stderr if words else not done.stderr
    if points:
        assert points[0]["geometry"] == {"type": "Point", "coordinates": first}
        assert points[0]["properties"]["height_m"] == height_m


def test_real_photos(data):
    points, _ = track(*sorted((data / "drone-photos").glob("*.JPG"), reverse=True))
    assert [p["properties"]["source"] for p in points] == [f"DJI_00{n}.JPG" for n in range(20, 28)]
    assert points[0]["geometry"]["coordinates"] == pytest.approx(
        [-91.9942994, 46.8427776], abs=1e-7
    )
    wanted = {"height_m": 40.1, "altitude_m": 198.61, "yaw_deg": 44.2, "pitch_deg": -89.9}
    assert wanted.items() <= points[0]["properties"].items()
    assert points[0]["properties"]["mm_per_px"] == pytest.approx(40.1 * 1.56 / 3.61, rel=0.01)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            f"[focal_len: 24.00] {RECENT} [gb_yaw: -12.5 gb_pitch: -90.0 gb_roll: 0.0]",
            {"altitude_m": 1162, "yaw_deg": -12.5, "pitch_deg": -90, "fov_deg": 71.592},
        ),
        (f"[focal_len : 240] [dzoom_ratio: 20000, delta:0], {RECENT}", {"fov_deg": 39.654}),
        (
            f"{RECENT} [gb_yaw: 10.0 gb_pitch: -90.0 gb_roll: 180.0]",
            {"yaw_deg": -170, "roll_deg": 0},
        ),
        ("GPS(32.6154,0.5251,14) BAROMETER:12.3", {"accuracy_m": 5.5, "altitude_m": None}),
        ("GPS(0.5251,32.6154,1162.0M) BAROMETER:12.3M", {}),
        ("GPS(0.5251,32.6154,69.9) BAROMETER(12.3) HOME(0.5,32.6) D=5.2m H=12.3m", {}),
        ("HOME (32.6, 0.5, 3.00m), RTK (32.6154, 0.5251, 21), D 9.0m, H 12.30m, H.S 4.0m/s", {}),
        ("HOME(E: 32.6, N: 0.5) GPS(E: 32.6154, N: 0.5251, 9) H 12.3m", {}),
        ("GPS(0.5251N, 32.6154E) Height: 12.3m", {}),
        ("Lat: 0.5251 Lon: 32.6154 Height: 12.3 m", {}),
        ("GPS (32.6154, 0.5251, 9), H 12.3m, F.PRY (1.0°, 2.0°, 80.0°)", {"yaw_deg": 80}),
    ],
)
def test_dialects(text, wanted):
    [pose] = poses(srt(text))
    wanted |= {"latitude": 0.5251, "longitude": 32.6154, "height_m": 12.3}
    assert {name: getattr(pose, name) for name in wanted} == wanted


def test_only_a_longitude_can_pass_90():
    for pair in ("39.9062,116.3913", "116.3913,39.9062"):
        assert poses(srt(f"GPS({pair},12) BAROMETER:3.0"))[0].latitude == 39.9062
    assert poses(srt("GPS(W: 58.5, S: 34.2, 9) "))[0].longitude == -58.5


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n\n", "\n").encode(),
        lambda text: f"\n\n{text}".replace("\n\n", "\n \n\n").encode(),
        lambda text: text.upper().encode() + bytes(500),
    ],
)
def test_however_a_sidecar_is_saved(save):
    text = srt(RECENT, RECENT.replace("5400", "5420"), RECENT.replace("5400", "5440"))
    assert parse_subtitles(save(text)) == parse_subtitles(text.encode())


def test_a_file_cut_anywhere_gives_no_wrong_number():
    text = srt(RECENT, RECENT)
    for length in range(len(srt(RECENT)), len(text)):
        for pose in poses(text[:length]):
            assert (pose.latitude, pose.longitude) == (0.5251, 32.6154)
            assert pose.height_m in (12.3, None)
            assert pose.altitude_m in (1162, None)


@pytest.mark.parametrize(
    "damaged",
    [
        "[latitude: 0.52#100] [longitude: 32.6154]",
        "\ufffd\0\0",
        RECENT.replace("32.6", "92.6"),
        RECENT.replace("0.525", "100.525"),
        "[latitude: nan] [longitude: n/a]",
    ],
)
def test_a_damaged_record_is_skipped_and_told(damaged):
    read = parse_subtitles(srt(RECENT, RECENT, damaged, RECENT).encode())
    assert [fix.seconds for fix in read.fixes] == [0, 1, 3]
    assert read.warnings() == ["skipped 1 damaged or cut off: record 3"]


@given(st.lists(st.sampled_from([*srt(RECENT).split(" "), *"()[],.-:\n9m", "GPS(", "g.pry("])))
def test_any_text_gives_positions_or_a_message(pieces):
    try:
        assert all(abs(pose.latitude or 0) <= 90 for pose in poses(" ".join(pieces)))
    except TelemetryError as error:
        assert "position" in str(error)


@pytest.mark.filterwarnings("ignore:::PIL")
@given(st.lists(st.tuples(st.integers(2, 900), st.integers(0, 255)), max_size=8))
def test_damaged_exif_gives_a_pose_or_a_message(changes):
    photo = bytearray(as_drone_photo(GREY, Attitude(0, 0, 9, 30), 0))
    for at, byte in changes:
        photo[at] = byte
    try:
        assert abs(read_exposure(bytes(photo)).pose.latitude or 0) <= 90
    except PhotoError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("tags", "position"),
    [
        ({}, (-1.5, -30.25)),
        ({GPS.GPSStatus: "V"}, (None, None)),
        ({GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)}, (None, None)),
        ({GPS.GPSLatitude: (0, 0, 0)}, (0, -30.25)),
    ],
)
def test_exif_without_xmp(tags, position):
    exif, file = Image.Exif(), io.BytesIO()
    exif[IFD.GPSInfo] = {1: "S", 2: (1, 30, 0), 3: "W", 4: (30, 15, 0), 5: b"\1", 6: 20} | tags
    Image.fromarray(GREY).save(file, "JPEG", exif=exif)
    pose = read_exposure(file.getvalue()).pose
    assert (pose.latitude, pose.longitude) == position
    assert (pose.altitude_m, pose.height_m, pose.pitch_deg) == (-20, None, None)


def test_what_has_no_position_is_named_and_the_rest_is_drawn(tmp_path):
    (tmp_path / "a.jpg").write_bytes(as_drone_photo(GREY, Attitude(0, 0, 9, 30), 0))
    Image.fromarray(GREY).save(tmp_path / "b.jpg")
    (tmp_path / "c.srt").write_text(srt("[latitude: 0.000000] [longitude: 0.000000]"))
    (tmp_path / "d.mp4").write_bytes(b"not a video")
    points, done = track(tmp_path)
    assert ([p["properties"]["source"] for p in points], done.returncode) == (["a.jpg"], 1)
    assert [line[:5] for line in done.stderr.splitlines()] == ["b.jpg", "c.srt", "d.mp4"]
    assert_one_line(call("track", tmp_path / "none"), "no such file")


def test_heading_comes_from_the_track_but_not_from_a_hover():
    east = [Pose(latitude=10, longitude=20 + n * 1e-5) for n in range(30)]
    assert {pose.yaw_deg for pose in with_headings(east)} == {90}
    assert {pose.yaw_deg for pose in with_headings(east[:3])} == {None}


def test_a_pose_between_records_is_interpolated_and_one_far_from_any_is_missing():
    ends = [
        Pose(latitude=1, longitude=179.9, yaw_deg=350),
        Pose(latitude=2, longitude=-179.7, yaw_deg=20),
    ]
    fixes = [Fix(seconds, None, pose) for seconds, pose in enumerate(ends)]
    pose = fix_at(fixes, 0.5).pose
    assert (pose.latitude, pose.longitude, pose.yaw_deg) == pytest.approx((1.5, -179.9, 5))
    assert fix_at(fixes, 9) is None


def test_mavlink_over_tcp_with_a_gimbal_a_lost_fix_and_a_broken_link():
    need("pymavlink")
    from pymavlink.dialects.v20 import common

    from pockmark.telemetry.mavlink import Autopilot

    link = common.MAVLink(None, 1, 1)
    down_and_right = [0.5, 0.5, -0.5, 0.5]
    gimbal = link.gimbal_device_attitude_status_encode(0, 0, 0, 32, down_and_right, 0, 0, 0, 0)
    position = link.global_position_int_encode(0, 5251000, 326154000, 1162000, 12300, 0, 0, 0, 4000)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(20)
        with Autopilot(f"tcp:127.0.0.1:{server.getsockname()[1]}") as autopilot:
            for fix_type, latitude in ((3, 0.5251), (1, None)):
                receiver = link.gps_raw_int_encode(0, fix_type, *[0] * 8)
                with server.accept()[0] as connection:
                    connection.sendall(
                        b"noise" + b"".join(m.pack(link) for m in (receiver, gimbal, position))
                    )
                    wanted = None if latitude else "it has no GPS fix"
                    wait_for(lambda wanted=wanted: autopilot.fault == wanted, 10)
                    pose = autopilot.pose_at(time.time())
                assert (pose.latitude, pose.height_m) == (latitude, 12.3)
                assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx((130, -90, 0))
