"""The shipped bundles, through the Python API, on photos that they have never seen."""

import cv2
import numpy as np
import pytest

import pockmark
from pockmark.assays.lesions import severity_level
from pockmark.evaluation.scores import score_photos
from pockmark.gpu.agreement import result_faults
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline import boxes
from pockmark.render.dataset import encode
from pockmark.render.leaf import photograph_leaf
from pockmark.render.scene import photograph_root
from pockmark.schema.options import Options
from support import (
    WEEVIL,
    empty_photo,
    labels_in,
    leaf_photo,
    root,
    root_photo,
    root_scene,
    saved,
    total,
)


def test_a_result_keeps_the_contract(weevil):
    scene, result = root_scene(), weevil.scan(root_photo(), source="rep1/NASPOT A.jpg")
    assert (result["source"], result["status"], result["error"]) == (
        "rep1/NASPOT A.jpg",
        "ok",
        None,
    )
    assert (result["height"], result["width"]) == scene.rgb.shape[:2]
    assert result["model"]["name"] == WEEVIL
    assert "rendered" in result["model"]["notice"]
    assert list(result["counts"]) == ["fecal", "no_fecal"]
    assert total(result) == len(result["marks"]) == pytest.approx(len(scene.xyxy), rel=0.08)
    [organ] = result["organs"]
    assert organ["counts"] == result["counts"]
    assert organ["area_px"] == pytest.approx(scene.organs[0].area, rel=0.04)
    assert boxes.iou(np.array(organ["xyxy"]), scene.organs[0].xyxy) > 0.93
    assert not organ["cut_off"]
    assert result["severity_pct"] is None


def test_rendered_sections_are_found_and_add_up(rendered):
    photos = labels_in(rendered("sections", 6, 2)).photos
    scores = score_photos(load_bundle(WEEVIL), photos)
    assert scores["map50_at_threshold"] >= 0.9
    assert abs(scores["count_bias"]) < 0.03 * np.mean([len(photo.marks) for photo in photos])


def test_neighbouring_sections_are_not_counted_twice(weevil):
    roots = [root(seed, lined=True, holes=150) for seed in (1, 2, 3)]
    scenes = [photograph_root(own, n, megapixels=3) for own in roots for n in range(len(own.lines))]
    assert sum(len(scene.xyxy) for scene in scenes) == 450
    counted = sum(total(weevil.scan(encode(scene))) for scene in scenes)
    assert counted == pytest.approx(450, rel=0.05)


def test_another_camera_gives_the_same_count(weevil):
    shots = [(6, 1), (24, 1), (100, 1), (24, 0.85), (24, 2.2)]
    scenes = (photograph_root(root(2, holes=200), megapixels=mp, distance=far) for mp, far in shots)
    counts = [total(weevil.scan(encode(scene))) for scene in scenes]
    assert counts == pytest.approx([counts[1]] * len(shots), rel=0.05)


@pytest.mark.parametrize(
    ("format", "orientation"),
    [*(("JPEG", n) for n in range(2, 9)), ("PNG", 6), ("TIFF", 8), ("WEBP", 3), ("HEIF", 6)],
)
def test_marks_are_in_the_upright_photo(weevil, format, orientation):
    rgb = root_scene().rgb
    turned = weevil.engine(saved(rgb, format, orientation), Options())
    plain = weevil.engine(saved(rgb), Options())
    assert len(turned.marks) > 20
    assert list(result_faults(turned, plain, threshold=0.6)) == []


def test_two_roots_get_their_own_counts(weevil):
    damaged, clean = root_scene(1), root_scene(1, holes=0)
    result = weevil.scan(saved(np.vstack([damaged.rgb, clean.rgb])))
    counts = [sum(organ["counts"].values()) for organ in result["organs"]]
    assert counts == pytest.approx([len(damaged.xyxy), 0], rel=0.08, abs=2)
    assert [mark["organ"] for mark in result["marks"]].count(0) == counts[0]


def test_two_leaves_get_their_own_severity(leaf):
    result = leaf.scan(saved(np.hstack([photograph_leaf(1, 6).rgb, photograph_leaf(2, 0).rgb])))
    spotted, clean = result["organs"]
    assert (spotted["counts"], clean["counts"]) == ({"lesion": 6}, {"lesion": 0})
    assert (clean["severity_pct"], clean["level"]) == (0, "0")
    assert result["severity_pct"] == pytest.approx(spotted["severity_pct"] / 2, rel=0.1)


def test_lesions_have_outlines_and_areas(leaf):
    scene, result = photograph_leaf(1), leaf.scan(leaf_photo(1))
    true_area = boxes.area(scene.xyxy).sum() * np.pi / 4
    assert result["severity_pct"] == pytest.approx(100 * true_area / scene.organs[0].area, rel=0.25)
    assert result["model"]["notice"] is None
    for mark in result["marks"]:
        outlined = cv2.contourArea(np.array(mark["outline"], np.float32))
        assert outlined == pytest.approx(mark["area_px"], rel=0.15)


@pytest.mark.parametrize(
    ("severity", "level"),
    [
        (0, "0"),
        (0.001, "I"),
        (1.5, "I"),
        (1.51, "II"),
        (3.5, "II"),
        (8, "III"),
        (16, "IV"),
        (16.1, "V"),
        (49.9, "V"),
        (50, "VI"),
    ],
)
def test_levels(severity, level):
    assert severity_level(severity) == level


def assert_uncounted(result, status, cause=""):
    assert result["status"] == status
    assert cause in (result["error"] or "")
    assert (result["counts"], result["severity_pct"]) == (None, None)
    assert result["organs"] == result["marks"] == []


@pytest.mark.parametrize("model", ["weevil", "leaf"])
def test_an_empty_bench_is_never_zero(request, model):
    plain = [np.full((900, 1200, 3), shade, np.uint8) for shade in (0, 128, 255)]
    plain += [np.zeros((1, 1, 3), np.uint8), np.full((2, 40_000, 3), 200, np.uint8)]
    scanner = request.getfixturevalue(model)
    for photo in map(saved, plain):
        assert_uncounted(scanner.scan(photo), "no_organ")
    statuses = [scanner.scan(empty_photo(seed))["status"] for seed in range(20)]
    assert "ok" not in statuses
    assert statuses.count("no_organ") >= 19  # a rare prop passes for a tiny leaf


@pytest.mark.parametrize("holes", [0, 120])
def test_a_blurred_shaken_or_coarse_photo_is_a_retake(weevil, holes):
    rgb = root_scene(holes=holes).rgb
    assert_uncounted(weevil.scan(saved(cv2.GaussianBlur(rgb, (0, 0), 6))), "retake", "blurred")
    for shake in ((27, 1), (1, 27)):
        assert_uncounted(weevil.scan(saved(cv2.blur(rgb, shake))), "retake", "blurred")
    small = cv2.resize(rgb, None, fx=0.15, fy=0.15, interpolation=cv2.INTER_AREA)
    assert_uncounted(weevil.scan(saved(small)), "retake", "coarse")
    assert_uncounted(weevil.scan(saved(cv2.resize(small, None, fx=8, fy=8))), "retake", "blurred")


def test_a_blurred_leaf_is_a_retake(leaf):
    blurred = cv2.GaussianBlur(photograph_leaf(1).rgb, (0, 0), 16)
    assert_uncounted(leaf.scan(saved(blurred)), "retake", "blurred")


def test_a_sharp_root_with_smooth_clean_skin_is_ok(weevil):
    scene = root_scene(holes=0)
    inner = cv2.erode(scene.organs[0].paint(scene.rgb.shape[1::-1]), np.ones((9, 9), np.uint8))
    smooth = np.where(inner[..., None], cv2.medianBlur(scene.rgb, 31), scene.rgb)
    assert total(weevil.scan(saved(smooth))) == 0


def test_a_root_that_leaves_the_frame_is_flagged(weevil):
    scene = root_scene()
    middle = int(boxes.centres(scene.organs[0].xyxy)[0])
    [organ] = weevil.scan(saved(scene.rgb[:, : middle + 150]))["organs"]
    assert organ["cut_off"]


def test_options(weevil):
    scene, everything = root_scene(), weevil.scan(root_photo())
    strict = pockmark.Scanner(WEEVIL, confidence=0.85).scan(root_photo())
    assert total(strict) < total(everything)
    assert all(mark["confidence"] >= 0.85 for mark in strict["marks"])
    scaled = pockmark.Scanner(WEEVIL, mm_per_px=scene.mm_per_px).scan(root_photo())
    assert total(scaled) == pytest.approx(total(everything), rel=0.08)
    assert_uncounted(pockmark.Scanner(WEEVIL, mm_per_px=2).scan(root_photo()), "retake", "coarse")
    middle = boxes.centres(scene.organs[0].xyxy)[0]
    left = pockmark.Scanner(WEEVIL, region=(0, 0, middle, 9999)).scan(root_photo())
    expected = sum(mark["xyxy"][0] + mark["xyxy"][2] < 2 * middle for mark in everything["marks"])
    assert 0 < total(left) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(
    "bad",
    [
        {"confidence": 0},
        {"confidence": 30},
        {"confidence": float("nan")},
        {"region": (5, 5, 1, 9)},
        {"device": "tpu"},
    ],
)
def test_bad_options_are_named(bad):
    with pytest.raises(pockmark.UsageError, match=next(iter(bad))):
        pockmark.Scanner(WEEVIL, **bad)


def test_too_many_tiles_are_refused(any_scale):
    result = pockmark.Scanner(any_scale, mm_per_px=10).scan(root_photo())
    assert_uncounted(result, "error", "5000 tiles")


def test_every_real_leaf_is_one_ok_leaf(leaf, data):
    results = list(leaf.scan_all(data / "coffee-leaves" / "images"))
    assert [(r["status"], len(r["organs"])) for r in results] == [("ok", 1)] * 450


def test_real_tubers_are_found_without_the_tag_or_the_card(weevil, data):
    results = list(weevil.scan_all(data / "tubers"))
    assert [result["status"] for result in results] == ["ok"] * 8
    expected = [10 + (result["source"] == "FY3Rd19_14_21.jpg") for result in results]
    assert [len(result["organs"]) for result in results] == expected
    for result in results:
        xyxy = np.array([organ["xyxy"] for organ in result["organs"]])
        x, y = (boxes.centres(xyxy) / [result["width"], result["height"]]).T
        assert not ((x < 0.2) & (y < 0.2)).any()
        assert not ((x > 0.86) & (y > 0.73)).any()
