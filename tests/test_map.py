"""From a memory card to one figure for each plot."""

import csv
import io
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from browsing import PHONE, chromium, visit, web
from flights import CANOPY, CLASSES, field, flight_in, misses_m, true_counts
from pockmark import Scanner
from pockmark.drone.alignment import Alignment
from pockmark.drone.camera import Camera
from pockmark.drone.flight import Flight
from pockmark.drone.ownership import Ground
from pockmark.pipeline import affine, boxes
from pockmark.render.field import Attitude, as_drone_photo, plan_flight, to_lon_lat, write_flight
from pockmark.schema.options import Options
from pockmark.schema.pose import focal_px, fov_of_equivalent
from stores import pages, send_review
from support import assert_one_line, call, edited_bundle, json_lines, missing, need, saved, succeed

SIZE_WH = (960, 720)


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """A card, its truth, and a store in which it is counted but not aligned."""
    need("scipy", "pymavlink", "shapefile")
    folder = tmp_path_factory.mktemp("flight")
    write_flight(folder, field(), plan_flight(field(), SIZE_WH, seed=3), SIZE_WH)
    options = "--model", CANOPY, "--plots", folder / "plots.geojson"
    done = call("map", folder / "store", "--add", folder / "card", *options)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert "GPS may put the whole flight 2.5 m off, and plots are 1.5 m wide" in done.stderr
    return folder


@pytest.fixture
def store(flown, tmp_path):
    return shutil.copytree(flown / "store", tmp_path / "store")


@pytest.fixture
def aligned(flown, store):
    succeed("map", store, "--control-points", flown / "control-points.csv")
    return store


def plots_of(store, *options):
    return {p["plot"]: p for p in json_lines(succeed("map", store, "--jsonl", *options).stdout)}


def assert_true(plots, folder, within=0.04):
    for name, counts in true_counts(folder).items():
        assert plots[name]["count"] == pytest.approx(sum(counts), rel=within)
        assert plots[name]["damaged_pct"] == pytest.approx(
            100 - 100 * counts[0] / sum(counts), abs=5
        )


def exported(store, *options):
    text = succeed("export", store, "--format", "csv", *options).stdout
    return {row["plot"]: row for row in csv.DictReader(io.StringIO(text))}


def card_of(folder, attitudes, edit=lambda number, rgb: rgb, recorded=lambda attitude: attitude):
    folder.mkdir()
    for number, attitude in enumerate(attitudes):
        rgb = edit(number, field().seen_from(attitude, SIZE_WH))
        (folder / f"DJI_{number:04}.JPG").write_bytes(
            as_drone_photo(rgb, recorded(attitude), number)
        )
    return folder


def one_line(count=6, **angles):
    return [
        Attitude(2, 0.8 + 0.45 * n, field().height_for(SIZE_WH), 0, **angles) for n in range(count)
    ]


def add(tmp_path, card, *options, model=CANOPY):
    return call("map", tmp_path / "store", "--add", card, "--model", model, *options)


def test_the_camera_agrees_with_one_built_from_rotations():
    attitude, pixels = Attitude(3, 4, 10, 130, -78, 7), np.array([[0, 0], [960, 100], [300, 720.0]])
    stance = (3, 4, 10, *np.radians([130, 12, 7]))
    camera = Camera(stance, SIZE_WH, focal_px(fov_of_equivalent(24, SIZE_WH), 960))
    ground = cv2.perspectiveTransform(pixels[None], attitude.to_ground(SIZE_WH))[0]
    assert camera.to_ground(pixels) == pytest.approx(ground)
    bent = replace(camera, distortion=-0.05)
    assert bent.to_pixels(bent.to_ground(pixels)) == pytest.approx(pixels, abs=0.01)


@settings(max_examples=25)
@given(
    st.integers(0, 2**32), st.sampled_from([0.3, 0.6, 0.8, 0.9]), st.sampled_from([0, 0.02, 0.2])
)
def test_no_ground_has_two_owners_and_none_within_the_flight_has_none(seed, overlap, jitter):
    rng, step = np.random.default_rng(seed), np.array([4, 3]) * (1 - overlap)
    places = np.mgrid[:7, :7].reshape(2, -1).T * step
    stances = np.hstack([places, np.tile([4, 0, 0, 0], (49, 1))])
    stances += rng.normal(0, jitter, stances.shape) * [*step / 2, 1, 1, 0.2, 0.2]
    cameras = [Camera(tuple(stance), (400, 300), 400) for stance in stances]
    ground = Ground(cameras, rng.uniform(0.5, 1, 49))
    for failed in (set(), set(list(ground.cells)[::3])):
        ground.take_from(failed)
        owned = shapely.union_all(list(ground.cells.values()), grid_size=1e-4)
        assert sum(cell.area for cell in ground.cells.values()) == pytest.approx(
            owned.area, rel=1e-3
        )
        seen = shapely.union_all(
            [c.footprint(0.05) for n, c in enumerate(cameras) if n not in failed]
        )
        assert (seen & shapely.box(*places[8], *places[40]) - owned).area < 0.01 * owned.area


def test_outlines_share_out_a_photo_without_losing_or_doubling_a_mark():
    engine, photo = Scanner(CANOPY).engine, saved(field().seen_from(one_line()[2], SIZE_WH))
    halves = [[[0, 0], [960, 0], [0, 720]], [[960, 720], [960, 0], [0, 720]]]
    whole, *parts = (
        engine(photo, Options(mm_per_px=3, outlines=o)) for o in (None, halves[:1], halves[1:])
    )
    assert sum(len(part.marks) for part in parts) == pytest.approx(len(whole.marks), rel=0.01)
    assert max(part.tiles for part in parts) < 0.8 * whole.tiles


def test_each_leaf_is_counted_once_and_overlap_is_not_scanned(flown):
    flight, truth = flight_in(flown / "store"), np.sum(list(true_counts(flown).values()), axis=0)
    assert sum(flight.survey.counts.values()) == pytest.approx(truth.sum(), rel=0.03)
    cells = [frame.cell for frame in flight.owners]
    assert shapely.union_all(cells).area == pytest.approx(sum(shapely.area(cells)), rel=1e-3)
    results = json_lines(succeed("export", flown / "store", "--format", "jsonl").stdout)
    assert sum(result["tiles"] for result in results) < 30 * len(flight.frames) / 8
    assert sum(len(r["marks"]) for r in results) == pytest.approx(truth.sum(), rel=0.03)
    assert all(2.4 < frame.mm_per_px < 3.6 for frame in flight.frames)


def test_plots_have_no_figure_until_the_flight_is_aligned(flown, store):
    assert {(row["status"], row["count"]) for row in exported(store).values()} == {("missing", "")}
    plots = plots_of(store, "--control-points", flown / "control-points.csv")
    assert {(plot["status"], plot["covered_pct"]) for plot in plots.values()} == {("complete", 100)}
    assert_true(plots, flown)


def test_plots_flow_into_the_ranking_and_the_exports(flown, aligned):
    plots, samples = plots_of(aligned), ("--samples", flown / "samples.csv")
    for name, row in exported(aligned, *samples).items():
        assert [int(row[kind]) for kind in CLASSES] == [plots[name][f"count_{k}"] for k in CLASSES]
        assert "rendered" in row["notice"]
    done = succeed("rank", aligned, *samples, "--jsonl")
    assert [e["genotype"] for e in json.loads(done.stdout)["entries"]] == ["G01", "G02", "G03"]
    assert "in no plot" not in done.stderr
    options = "--format", "brapi", "--allow-rendered"
    assert len(json.loads(succeed("export", aligned, *samples, *options).stdout)) == 6


def test_ground_that_was_not_flown_is_missing_and_never_zero(aligned):
    corners = to_lon_lat(affine.corners(np.array([0, 0, 4.5, 12])))[:, ::-1]
    grid = (
        "--corners",
        " ".join(f"{a:.8f},{b:.8f}" for a, b in corners),
        "--rows",
        3,
        "--columns",
        1,
    )
    plots, rows = plots_of(aligned, *grid), exported(aligned)
    assert [plot["status"] for plot in plots.values()] == ["complete", "incomplete", "missing"]
    assert [row["status"] for row in rows.values()] == ["complete", "incomplete", "missing"]
    assert (plots["3"]["count"], rows["2"]["count"], rows["3"]["count"]) == (None, "", "")
    assert 15 < plots["2"]["covered_pct"] < 45


def test_a_buffer_leaves_out_the_edge_and_a_wrong_one_changes_nothing(aligned):
    whole, inner = plots_of(aligned), plots_of(aligned, "--buffer", 0.4)
    share = sum(p["count"] for p in inner.values()) / sum(p["count"] for p in whole.values())
    assert share == pytest.approx(0.7 * 1.2 / (1.26 * 1.76), rel=0.1)
    assert_one_line(call("map", aligned, "--buffer", 0.8), "leaves nothing of plot 101")
    assert plots_of(aligned) == inner


@pytest.mark.parametrize(
    ("column", "edit", "words"),
    [
        ("latitude", lambda value: float(value) + 2e-5, "control points disagree"),
        ("photo", lambda value: "DJI_9999", "line 2: no frames are named"),
        ("x", lambda value: 5000, "line 2: pixel 5000"),
        ("y", lambda value: "top", "not a number"),
    ],
)
def test_a_wrong_control_point_is_refused(flown, store, tmp_path, column, edit, words):
    rows = list(csv.DictReader((flown / "control-points.csv").read_text().splitlines()))
    rows[0][column] = edit(rows[0][column])
    (tmp_path / "p.csv").write_text(
        "\n".join(";".join(map(str, r)) for r in [rows[0], *map(dict.values, rows)])
    )
    assert_one_line(call("map", store, "--control-points", tmp_path / "p.csv"), words)
    assert not flight_in(store).plan.control_points


def test_a_shift_moves_the_whole_flight(store, tmp_path):
    def first_corner():
        done = call("map", store, "--out", "-", "--layer", "frames")
        return np.array(json.loads(done.stdout)["features"][0]["geometry"]["coordinates"][0][0])

    before = first_corner()
    succeed("map", store, "--shift", 2, -1)
    assert first_corner() - before == pytest.approx(
        np.diff(to_lon_lat(np.array([[0, 0], [2, -1]])), axis=0)[0], abs=1e-8
    )


def test_the_same_card_again_changes_nothing_and_a_second_flight_stays_apart(flown, aligned):
    before, again = exported(aligned), ("--add", flown / "card", "--model", CANOPY)
    assert "0 new frames" in succeed("map", aligned, *again).stderr
    assert "already has a result" in succeed("rescan", aligned, "--model", CANOPY).stderr
    assert exported(aligned) == before
    later = card_of(aligned.with_name("later"), one_line())
    options = "--flight", "later", "--plots", flown / "plots.geojson", "--shift", 0, 0
    assert add(aligned.parent, later, *options).returncode == 0
    assert exported(aligned, "--trial", before["101"]["trial"]) == before
    assert exported(aligned, "--trial", "later")["103"]["count"] == ""


def counts_in(store, *options):
    return {name: row["count"] for name, row in exported(store, *options).items()}


def busiest_frame(store):
    owners = flight_in(store).owners
    return max(owners, key=lambda frame: sum(frame.photo.current_scan().figures.counts.values()))


def test_a_frame_s_review_counts_each_mark_once_whatever_becomes_of_its_ground(aligned):
    def total():
        return sum(flight_in(aligned).survey.counts.values())

    def moved(drawn):
        outline = (np.array(drawn["organs"][0]["outline"]) / 3).tolist()
        return {"organs": [{"outline": outline}], "marks": drawn["marks"][2:]}

    before, frame = total(), busiest_frame(aligned)
    others = [own for own in flight_in(aligned).owners if own.id != frame.id]
    neighbour = max(others, key=lambda own: (own.cell & frame.cell.buffer(0.1)).area)
    with pages(aligned) as client:
        assert send_review(client, frame.id, moved).status_code == 200
        assert total() == before - 2
        succeed("name", aligned, neighbour.id, "--set-aside")
        succeed("map", aligned, "--model", CANOPY)
        assert next(f for f in flight_in(aligned).owners if f.id == frame.id).cell != frame.cell
        assert (grown := total()) == pytest.approx(before, rel=0.04)
        assert send_review(client, frame.id, accepted=True).status_code == 200
        assert total() == grown


def test_plots_follow_a_frame_that_is_set_aside_and_put_back(aligned):
    before, owner = counts_in(aligned), busiest_frame(aligned)
    succeed("name", aligned, owner.id, "--set-aside")
    without = counts_in(aligned)
    assert "" in without.values()
    for name, count in without.items():  # a plot is complete with 98% of its ground
        assert not count or 0.96 * int(before[name]) <= int(count) <= int(before[name])
    assert "frames have changed" in succeed("map", aligned).stderr
    succeed("name", aligned, owner.id, "--no-set-aside")
    assert counts_in(aligned) == before


def test_a_control_point_holds_when_its_frame_is_set_aside(flown, aligned):
    flight = flight_in(aligned)
    anchors = {point.capture_id for point in flight.plan.control_points}
    for capture_id in anchors:
        succeed("name", aligned, capture_id, "--set-aside")
    assert Alignment(flight_in(aligned)).matrix == pytest.approx(Alignment(flight).matrix)
    plots = plots_of(aligned, "--model", CANOPY)
    assert not anchors & {frame.id for frame in flight_in(aligned).owners}
    assert len(Alignment(flight_in(aligned)).points) == len(flight.plan.control_points)
    assert_true(plots, flown)
    lost = next(frame for frame in flight.frames if frame.id in anchors)
    for path in (aligned / lost.file, *aligned.glob(f"previews/{lost.photo.sha256}*")):
        path.unlink()
    assert "align it again" in call("map", aligned, "--model", CANOPY).stderr
    assert set(counts_in(aligned).values()) == {""}


def test_a_save_in_review_does_not_wait_for_a_survey(aligned):
    flight = flight_in(aligned)
    with (
        ThreadPoolExecutor() as pool,
        pages(aligned) as client,
        Flight.changing(flight.store, None),
    ):
        saving = pool.submit(
            send_review, client, busiest_frame(aligned).id, lambda _: {"marks": []}
        )
        assert saving.result(timeout=30).status_code == 200
        assert sum(flight_in(aligned).survey.counts.values()) < sum(flight.survey.counts.values())


def test_a_second_field_on_the_same_day_is_a_flight_of_its_own(flown, aligned, tmp_path):
    first, before, other = flight_in(aligned).name, exported(aligned), field(seed=32)
    write_flight(tmp_path, other, plan_flight(other, SIZE_WH, seed=4)[:8], SIZE_WH)
    for _ in range(2):
        given = "--plots", flown / "plots.geojson", "--shift", 0, 0
        assert f"{first} (2):" in add(tmp_path, tmp_path / "card", *given).stderr
        assert exported(aligned, "--trial", first) == before
        assert len(flight_in(aligned, f"{first} (2)").frames) == 8


def test_new_frames_of_the_same_field_join_it_unless_their_plots_lie_elsewhere(aligned, tmp_path):
    first = flight_in(aligned)
    assert add(tmp_path, card_of(tmp_path / "more", one_line(2))).returncode == 0
    assert len(flight_in(aligned, first.name).frames) == len(first.frames) + 2
    before = exported(aligned)
    corners = to_lon_lat(affine.corners(np.array([9, 0, 12, 3])))[:, ::-1]
    grid = (
        "--corners",
        " ".join(f"{a:.8f},{b:.8f}" for a, b in corners),
        "--rows",
        1,
        "--columns",
        1,
    )
    add(tmp_path, card_of(tmp_path / "next", one_line(4), lambda _, rgb: rgb // 2 * 2), *grid)
    assert exported(aligned, "--trial", first.name) == before
    assert len(flight_in(aligned, f"{first.name} (2)").frames) == 4


@pytest.mark.parametrize("layer", ["plots", "frames", "marks"])
def test_gdal_opens_each_layer(aligned, tmp_path, layer):
    """QGIS reads GeoJSON with GDAL."""
    if not shutil.which("ogrinfo"):
        missing("ogrinfo, from GDAL")
    flight = flight_in(aligned)
    succeed("map", aligned, "--out", tmp_path / "out.geojson", "--layer", layer)
    said = subprocess.check_output(["ogrinfo", "-so", "-al", tmp_path / "out.geojson"], text=True)
    count = {"plots": 6, "frames": len(flight.frames), "marks": sum(flight.survey.counts.values())}
    assert f"Feature Count: {count[layer]}\n" in said
    assert "Extent: (32.61" in said
    assert "damaged_pct: Real" in said or layer != "plots"


def test_a_blurred_frame_gives_its_ground_to_others_and_odd_frames_are_kept(tmp_path):
    def total(name, **options):
        card = card_of(tmp_path / name, one_line(), **options)
        (card / "hand.jpg").write_bytes(saved(field().seen_from(one_line()[0], SIZE_WH)))
        (card / "cut.JPG").write_bytes(
            as_drone_photo(field().rgb[:720, :960], one_line()[1], 9)[:9000]
        )
        done = add(tmp_path, card, "--flight", name, "--jsonl")
        assert "hand.jpg is in no total: it has no position" in done.stderr
        assert "cut.JPG is in no total: the JPEG is cut off" in done.stderr
        return sum(flight_in(tmp_path / "store", name).survey.counts.values())

    def blur(number, rgb):
        return cv2.GaussianBlur(rgb, (0, 0), 2.2) if number == 3 else rgb

    assert total("blurred", edit=blur) == pytest.approx(total("sharp"), rel=0.02)
    results = json_lines(succeed("export", tmp_path / "store", "--format", "jsonl").stdout)
    assert sum(result["source"] == "hand.jpg" for result in results) == 2


def noise(number, rgb):
    blocks = np.random.default_rng(number).integers(0, 255, (45, 60, 3), np.uint8)
    return cv2.resize(blocks, SIZE_WH, interpolation=cv2.INTER_NEAREST)


@pytest.mark.parametrize(
    ("attitudes", "options", "words"),
    [
        (one_line(3), {"edit": noise}, "only 1 of 3 frames could be matched"),
        (one_line(3, pitch=-60), {}, "more than 20 degrees from straight down"),
        (one_line(3), {"recorded": lambda a: replace(a, height=20)}, "too coarse"),
    ],
)
def test_totals_are_refused_with_the_reason(flown, tmp_path, attitudes, options, words):
    card = card_of(tmp_path / "card", attitudes, **options)
    done = add(tmp_path, card, "--plots", flown / "plots.geojson", "--out", tmp_path / "p.json")
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr.partition("No totals: ")[2]
    plots = [f["properties"] for f in json.loads((tmp_path / "p.json").read_text())["features"]]
    assert all(plot["count"] is None and words in plot["problem"] for plot in plots)


def test_precise_positions_need_no_matching(tmp_path):
    card = card_of(tmp_path / "card", one_line(3), noise)
    assert add(tmp_path, card, "--accuracy", 0.03).returncode == 0
    assert flight_in(tmp_path / "store").survey.area_m2 == pytest.approx(2.7 * 2.9, rel=0.05)


def test_what_files_lack_comes_from_the_user_and_heading_from_the_pictures(tmp_path):
    card = card_of(tmp_path / "card", [replace(a, yaw=70) for a in one_line()])
    for photo in card.iterdir():
        with Image.open(photo) as image:
            image.save(photo, exif=image.getexif(), xmp=b"", quality=92)
    assert "give --height" in add(tmp_path, card).stderr
    succeed("map", tmp_path / "store", "--model", CANOPY, "--height", one_line()[0].height)
    for frame in flight_in(tmp_path / "store").frames:
        assert np.degrees(frame.camera.stance[3]) % 360 == pytest.approx(70, abs=5)


def test_a_field_below_the_take_off_needs_its_height(tmp_path):
    card = card_of(tmp_path / "card", one_line(3), recorded=lambda a: replace(a, height=-4))
    assert "below take-off: if so, give --height" in add(tmp_path, card).stderr
    assert add(tmp_path, card, "--height", one_line()[0].height).returncode == 0


def test_a_bundle_that_knows_no_scale_counts_no_flight(tmp_path):
    unscaled = edited_bundle(
        tmp_path / "own", lambda m: m["working_scale"].pop("mm_per_px"), CANOPY
    )
    done = add(tmp_path, card_of(tmp_path / "card", one_line(2)), model=unscaled)
    assert (done.returncode, "train it with --mm-per-px" in done.stderr) == (1, True)


def test_the_highest_usable_altitude_is_counted_and_a_higher_one_is_not(tmp_path):
    (tmp_path / "a.jpg").write_bytes(as_drone_photo(field().rgb[:720, :960], one_line()[0], 0))
    best, highest = json_lines(
        succeed("altitude", tmp_path / "a.jpg", "--model", CANOPY, "--jsonl").stdout
    )
    assert best["height_m"] == pytest.approx(one_line()[0].height * 1.5486 / 3, rel=0.01)
    assert best["line_spacing_m"] == pytest.approx(0.2 * 0.96 * 1.5486, rel=0.01)
    for share, words in ((1, ""), (1.2, "too coarse")):
        scanner = Scanner(CANOPY, mm_per_px=share * highest["mm_per_px"], region=(0, 0, 99, 99))
        small = cv2.resize(field().rgb, None, fx=0.43, fy=0.43, interpolation=cv2.INTER_AREA)
        assert (scanner.scan(saved(small))["error"] or "")[:10] == words
    assert_one_line(call("altitude", "--model", CANOPY, "--fov", 80), "--fov and --size")


def test_a_feature_in_two_real_photos_lands_on_itself(data, tmp_path):
    assert "too coarse" in add(tmp_path, data / "drone-photos").stderr
    misses = misses_m(tmp_path / "store")
    across_lines = [own for (a, b), own in misses.items() if a < 4 <= b]
    assert np.median(np.concatenate(list(misses.values()))) < 0.3
    assert np.median(np.concatenate(across_lines)) < 0.3


def test_the_map_page_aligns_by_dragging_and_leads_to_the_photo(flown, store, right_places):
    with chromium() as browser, web(store) as address:
        from playwright.sync_api import expect

        with visit(browser, address) as page:
            page.goto("/map")
            expect(page.locator("aside")).to_contain_text("No plot totals yet")
            expect(page.locator(".leaflet-tile-loaded").first).to_be_visible(timeout=20_000)
            page.click("#align")
            for pin, (x, y) in zip(page.locator(".pin").all(), right_places(page), strict=True):
                pin.hover()
                page.mouse.down()
                page.mouse.move(x, y, steps=4)
                page.mouse.up()
            with page.expect_navigation():
                page.click("#save")
            assert_true(plots := plots_of(store), flown)
            fills = [p.get_attribute("fill") for p in page.locator("#map path").all()]
            assert len(set(fills)) == 6
            page.locator("#map path").first.click()
            expect(page.locator(".leaflet-popup")).to_contain_text(
                f"all marks: {plots['101']['count']}"
            )
            page.click("text=Open the photo")
            drawn = page.request.get(
                page.url.replace("/review/", "/api/photos/") + "/correction"
            ).json()
            kept = drawn["drawn"] | {
                "marks": drawn["drawn"]["marks"][5:],
                "based_on": 0,
                "accepted": True,
            }
            before = sum(flight_in(store).survey.counts.values())
            address_of = page.url.replace("/review/", "/api/photos/") + "/correction"
            assert page.request.put(address_of, data=kept, headers={"X-Pockmark": "1"}).ok
            assert sum(flight_in(store).survey.counts.values()) == before - 5
        with visit(browser, address, PHONE) as page:
            page.goto("/map")
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            page.set_input_files(
                "[type=file]", {"name": "p.kml", "mimeType": "text/xml", "buffer": b"<"}
            )
            expect(page.locator("#toasts")).to_contain_text("p.kml cannot be read")


@pytest.fixture
def right_places(flown, tmp_path):
    """Gives where on the page the pins belong, as control points would have it."""
    copy = shutil.copytree(flown / "store", tmp_path / "copy")
    succeed("map", copy, "--control-points", flown / "control-points.csv")
    true = np.linalg.inv(Alignment(flight_in(copy)).matrix)

    def places(page):
        plots = json.loads(page.text_content("#start"))["plots"]
        metres = boxes.around(np.vstack([plot["rings"][0][0] for plot in plots])[:, ::-1])
        on_page = [own.bounding_box() for own in page.locator(".pin").all()]
        pins = np.array([[b["x"] + b["width"] / 2, b["y"] + b["height"] / 2] for b in on_page])
        zoom = np.ptp(pins[:, 0]) / (metres[2] - metres[0])
        to_page = (
            affine.shift(*pins.min(0))
            @ affine.zoom(zoom, -zoom)
            @ affine.shift(-metres[0], -metres[3])
        )
        return affine.apply(to_page @ true @ np.linalg.inv(to_page), pins).tolist()

    return places
