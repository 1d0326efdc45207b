"""Real tiling, cutting and merging, around a detector that is never wrong about what it sees."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pockmark.assays.conclude import conclude
from pockmark.errors import PhotoError
from pockmark.pipeline.detect import Detections, detect, detect_by_map
from pockmark.pipeline.merge import merge
from pockmark.pipeline.observe import Observation
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import Tiles, plan_tiles
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.schema.result import ModelInfo

TILE, OVERLAP = 384, 48
SIDE = 1024  # three tiles each way, with seams at 320 to 368 and 656 to 704
WHOLE = Shape.of_box([0, 0, SIDE, SIDE])


def ideal_detector(top_k=64, outlines=False):
    def network(tiles):
        rows = np.zeros((len(tiles), top_k, 7), np.float32)
        for found, tile in zip(rows, tiles, strict=True):
            if not tile.any():
                continue
            stats = cv2.connectedComponentsWithStats(np.ascontiguousarray(tile[..., 0]))[2][1:]
            for row, (x, y, width, height, area) in zip(found, stats, strict=False):
                # The smaller the piece, the surer: a fragment must not win by confidence.
                row[:] = x, y, x + width, y + height, 0.6 + 0.3 / area**0.2, 0, 1
        if not outlines:
            return {"detections": rows[..., :6]}
        share = tiles[..., 0].reshape(-1, 96, 4, 96, 4).mean(axis=(2, 4)).clip(1, 254) / 255
        return {"detections": rows, "prototypes": np.log(share / (1 - share))[:, None]}

    return network


def ideal_map(tiles):
    shares = tiles[..., 0].reshape(-1, 1, 192, 2, 192, 2).mean(axis=(3, 5), dtype=np.float32)
    return {"chances": shares / 255}


def scan(boxes, organs=(WHOLE,), side=SIDE, assay="holes", top_k=64):
    rgb = np.zeros((side, side, 3), np.uint8)
    for x0, y0, x1, y1 in boxes:
        rgb[y0:y1, x0:x1] = 255
    organs, sizes = list(organs), {"tile_px": TILE, "overlap_px": OVERLAP}
    network = ideal_detector(top_k, outlines=assay == "lesions")
    by_map = assay == "defoliation"
    found, tiles = (detect_by_map if by_map else detect)(
        ArrayPixels(rgb),
        ideal_map if by_map else network,
        plan_tiles(organs, **sizes),
        organs,
        scale=1,
        confidence=0.5,
        chunk=16,
        **sizes,
    )
    seen = Observation((side, side), 1, organs, tiles, found)
    model = ModelInfo(name="", digest="", assay=assay, classes=["mark"], confidence=1, notice=None)
    return conclude(seen, model).as_dict()


def boxes_of(result):
    return sorted(mark["xyxy"] for mark in result["marks"])


def assert_found(result, boxes):
    assert result["counts"] == {"mark": len(boxes)}
    # A box that stops just short of a tile's edge counts as cut, and may gain nothing by it.
    np.testing.assert_allclose(boxes_of(result), sorted(boxes), atol=0.01)


@pytest.mark.parametrize("size", [6, 30, 47, 49, 120, 400])
def test_one_mark_slides_over_a_corner(size):
    for at in range(max(2, 322 - size), 384, 1 + size // 12):
        box = [at, at, at + size, at + size]
        assert_found(scan([box]), [box])


@given(st.integers(200, 500), st.integers(200, 500), st.integers(4, 520), st.integers(4, 520))
def test_a_mark_of_any_size_anywhere_is_one(x, y, width, height):
    box = [x, y, x + width, y + height]
    assert_found(scan([box]), [box])


@given(st.integers(240, 390), st.integers(240, 390), st.integers(6, 130), st.integers(2, 9))
def test_neighbours_stay_apart(x, y, size, gap):
    corners = [(x + i * (size + gap), y + j * (size + gap)) for i in (0, 1) for j in (0, 1)]
    boxes = [[left, top, left + size, top + size] for left, top in corners]
    assert_found(scan(boxes), boxes)


@given(st.integers(200, 400), st.integers(200, 400), st.integers(30, 400))
def test_a_lesion_keeps_its_area_across_seams(x, y, size):
    result = scan([[x, y, x + size, y + size]], assay="lesions")
    assert result["counts"] == {"mark": 1}
    assert result["marks"][0]["area_px"] == pytest.approx(size**2, abs=2 * size)
    assert result["severity_pct"] == pytest.approx(
        100 * result["marks"][0]["area_px"] / SIDE**2, abs=1e-3
    )


def test_no_tiles():
    result = scan([[5, 5, 20, 20]], organs=[])
    assert (result["status"], result["tiles"], result["marks"]) == ("no_organ", 0, [])


def test_one_tile():
    result = scan([[50, 50, 70, 70]], organs=[Shape.of_box([0, 0, 300, 300])])
    assert result["tiles"] == 1
    assert_found(result, [[50, 50, 70, 70]])


def test_a_thousand_tiles():
    side = 10_700
    boxes = [[x, y, x + 30, y + 30] for x in range(9, 10_600, 151) for y in range(9, 10_600, 149)]
    result = scan(boxes, organs=[Shape.of_box([0, 0, side, side])], side=side)
    assert result["tiles"] == 1024
    assert_found(result, boxes)


def test_a_tile_that_fills_its_top_k_loses_nothing():
    boxes = [[x, y, x + 8, y + 8] for x in range(100, 500, 17) for y in range(100, 500, 17)]
    result = scan(boxes, top_k=64)
    assert result["tiles"] > 9
    assert_found(result, boxes)


def test_a_tile_that_is_full_even_in_parts_is_an_error():
    boxes = [[x, y, x + 2, y + 2] for x in range(100, 200, 4) for y in range(100, 200, 4)]
    with pytest.raises(PhotoError, match="too many marks"):
        scan(boxes, top_k=16)


def test_each_organ_counts_its_own_marks_only():
    organs = [Shape.of_box([0, 0, 200, 200]), Shape.of_box([202, 0, 400, 200])]
    marks = [[50, 50, 60, 60], [188, 90, 200, 102], [300, 50, 310, 60], [600, 600, 610, 610]]
    result = scan(marks, organs=organs)
    assert [organ["counts"]["mark"] for organ in result["organs"]] == [2, 1]


def merged(rows):
    """Rows of a box, its confidence and which of two tiles saw it."""
    table = np.array(rows, float)
    tiles = Tiles(np.array([[0, 0, 384, 384], [336, 0, 720, 384]]), np.zeros(2, int))
    source, zeros = tiles[table[:, 5].astype(int)], np.zeros(len(table), int)
    found = Detections(table[:, :4], table[:, 4], zeros, source.window, source.organ, [], table[:0])
    return merge(found, tiles).xyxy.tolist()


def test_a_fragment_that_the_next_tile_saw_whole_and_rejected_is_dropped():
    assert merged([[372, 50, 384, 70, 0.9, 0]]) == []


def test_a_fragment_that_no_tile_saw_whole_is_kept():
    assert merged([[300, 50, 384, 70, 0.9, 0]]) == [[300, 50, 384, 70]]


def test_a_tie_breaks_the_same_way_in_any_order():
    rows = [[350, 50, 370, 70, 0.9, 0], [351, 50, 371, 70, 0.9, 1]]
    assert merged(rows) == merged(rows[::-1]) == [[350, 50, 370, 70]]


@given(st.lists(st.tuples(st.integers(0, 2500), st.integers(0, 2500)), min_size=3, max_size=9))
def test_every_point_of_an_outline_is_well_inside_some_tile(points):
    outline = np.array(points, float)
    windows = plan_tiles([Shape(outline)], tile_px=TILE, overlap_px=OVERLAP).window
    along = np.linspace(outline, np.roll(outline, 1, axis=0), 60).reshape(-1, 1, 2)
    inside = (along >= windows[:, :2] + 4) & (along <= windows[:, 2:] - 4)
    assert inside.all(axis=2).any(axis=1).all()


def test_tiles_follow_the_organ_and_not_its_box():
    band = Shape(np.array([[0, 100], [100, 0], [3000, 2900], [2900, 3000]], float))
    assert len(plan_tiles([band], tile_px=TILE, overlap_px=OVERLAP)) <= 18  # its box takes 81


def test_an_outline_that_moves_a_little_gives_tiles_on_the_same_grid():
    plans = [
        plan_tiles([Shape.of_box([x, 7, 900 + x, 700])], tile_px=TILE, overlap_px=OVERLAP)
        for x in range(20)
    ]
    assert not any((plan.window % 16).any() for plan in plans)


@given(x=st.integers(2, 300), y=st.integers(2, 300), half_side=st.integers(4, 200))
def test_a_map_gives_one_mark_of_its_true_area_wherever_the_seams_are(x, y, half_side):
    box = [2 * x, 2 * y, 2 * (x + half_side), 2 * (y + half_side)]
    result = scan([box], assay="defoliation")
    assert [mark["xyxy"] for mark in result["marks"]] == [box]
    true_pct = 100 * (2 * half_side / SIDE) ** 2
    assert result["eaten_pct"] == pytest.approx(true_pct, rel=0.01, abs=0.001)


def test_tissue_within_a_ring_of_bites_is_not_eaten():
    ring = [(200, 200, 800, 240), (200, 760, 800, 800), (200, 200, 240, 800), (760, 200, 800, 800)]
    result = scan(ring, assay="defoliation")
    assert result["counts"] == {"mark": 1}
    assert result["eaten_pct"] == pytest.approx(100 * (600**2 - 520**2) / SIDE**2, rel=0.01)


def test_a_map_keeps_each_organs_marks_apart():
    organs = [Shape.of_box([0, 0, 400, SIDE]), Shape.of_box([600, 0, SIDE, SIDE])]
    result = scan([(700, 100, 800, 200)], organs, assay="defoliation")
    assert [organ["eaten_pct"] > 0 for organ in result["organs"]] == [False, True]
