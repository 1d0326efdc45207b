"""Measuring outlines, which a scan and a review share."""

from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pockmark import UsageError
from pockmark.assays import ASSAYS
from pockmark.assays.annotation import Annotation
from pockmark.assays.figures import Part
from pockmark.assays.sections import SectionPlan
from pockmark.assays.tracing import outline_mask
from pockmark.cli.options import AssayName
from pockmark.schema.options import Options
from pockmark.schema.result import ModelInfo, corners_of
from support import leaf_photo, root_photo

SIZE_WH = (600, 400)


def box(*xyxy, **more):
    return {"outline": corners_of(xyxy), **more}


def oval(x, y, width=200, height=80):
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    points = np.transpose([x + width * np.cos(turn), y + height * np.sin(turn)])
    return {"outline": points.clip(0, SIZE_WH).tolist()}


def measured(assay, organs, marks=()):
    model = ModelInfo(name="m", digest="", assay=assay, classes=["x"], confidence=1, notice=None)
    drawn = Annotation(organs=organs, marks=[mark | {"name": "x"} for mark in marks])
    return ASSAYS[assay].measure(drawn, model, SIZE_WH)


def again(result, drawn):
    return ASSAYS[result.model.assay].measure(drawn, result.model, result.size_wh)


def test_a_command_may_name_every_assay_and_no_other():
    assert set(get_args(AssayName)) == set(ASSAYS)


def test_a_scan_s_outlines_give_its_figures_again(leaf, weevil):
    for scanner, photo in ((leaf, leaf_photo()), (weevil, root_photo())):
        result = scanner.engine(photo, Options())
        assert result.marks
        same = again(result, Annotation.of(result))
        assert same.but(tiles=result.tiles, marks=result.marks) == result
        assert [m.area_px for m in same.marks] == [m.area_px for m in result.marks]


def test_deleting_any_lesion_of_a_real_leaf_lowers_its_severity(leaf, data):
    result = leaf.engine((data / "coffee-leaves/images/val/1033.jpg").read_bytes(), Options())
    drawn = Annotation.of(result)
    assert again(result, drawn).severity_pct == result.severity_pct > 0
    for mark in drawn.marks:
        fewer = drawn.model_copy(update={"marks": [m for m in drawn.marks if m is not mark]})
        assert again(result, fewer).severity_pct < result.severity_pct


@pytest.mark.parametrize("assay", ["holes", "lesions"])
def test_a_mark_outside_every_outline_does_not_count(assay):
    result = measured(assay, [box(0, 0, 100, 100)], [box(10, 10, 20, 20), box(200, 10, 210, 20)])
    assert (result.counts, len(result.marks)) == ({"x": 1}, 1)
    assert result.severity_pct == (1 if assay == "lesions" else None)


@pytest.mark.parametrize("assay", ["holes", "lesions"])
def test_what_outlines_share_counts_once(assay):
    result = measured(assay, [box(0, 0, 100, 100), box(50, 0, 200, 100)], [box(60, 0, 80, 10)])
    assert [(o.area_px, o.counts["x"]) for o in result.organs] == [(10_000, 1), (10_000, 0)]
    assert result.severity_pct == (1 if assay == "lesions" else None)


@pytest.mark.parametrize(
    ("lesions", "severity"),
    [
        ([box(0, 0, 20, 10), box(10, 0, 30, 10)], 3),
        ([box(90, 0, 150, 10)], 1),
        ([box(0, 0, 30, 30, gaps=[corners_of([10, 10, 20, 20])])], 8),
        ([{"outline": [[0, 0], [20, 20], [20, 0], [0, 20]]}], 2),
        ([], 0),
    ],
    ids=["overlapping", "partly off the leaf", "with a gap", "crossing itself", "none"],
)
def test_severity_is_the_area_that_lesions_cover_of_the_leaf(lesions, severity):
    assert measured("lesions", [box(0, 0, 100, 100)], lesions).severity_pct == severity


def test_marks_without_an_organ_have_no_figure():
    assert measured("lesions", [], [box(0, 0, 9, 9)]).status == "no_organ"


@given(st.integers(2, 60), st.integers(2, 60), st.integers(0, 180))
def test_an_outline_has_the_area_of_its_mask(width, height, angle):
    mask = cv2.ellipse(
        np.zeros((130, 130), np.uint8), (65, 65), (width, height), angle, 0, 360, 1, -1
    )
    assert outline_mask(mask)[0].area == pytest.approx(mask.sum(), rel=0.005)


@pytest.mark.parametrize(
    ("organ", "of_a_root", "of_a_leaf"),
    [
        (oval(300, 200), None, None),
        (oval(140, 200), "badly", "partly"),
        (oval(-9, 200), "badly", "badly"),
    ],
)
def test_the_frame_spoils_any_count_but_only_the_share_of_a_halved_leaf(
    organ, of_a_root, of_a_leaf
):
    assert ASSAYS["holes"].figures(measured("holes", [organ])).cut == of_a_root
    figures = ASSAYS["lesions"].figures(measured("lesions", [organ]))
    assert figures.cut == of_a_leaf
    traits = ASSAYS["lesions"].combine([Part(figures, is_whole=not figures.cut)])
    assert ("severity_pct" in traits, "count" in traits) == (True, of_a_leaf is None)


@pytest.mark.parametrize(
    ("text", "required", "optional"),
    [
        ("top bottom", "TOP|BOTTOM", ""),
        ("top and bottom", "TOP|BOTTOM", ""),
        ("A-D", "A|B|C|D", ""),
        ("a to c, d?", "A|B|C", "D"),
        ("A, B", "A|B", ""),
        ("A/B", "A|B", ""),
        ("A-B-D", "A|B|D", ""),
        ("ABCD?", "A|B|C", "D"),
        ("A, B-D?", "A", "B|C|D"),
        ("view 1, view 2?", "VIEW 1", "VIEW 2"),
        ("front-left", "FRONT-LEFT", ""),
        ("any", "", ""),
    ],
)
def test_a_list_of_sections_means_what_it_says(text, required, optional):
    plan = SectionPlan.parse(text)
    assert ("|".join(plan.required), "|".join(plan.optional)) == (required, optional)


@pytest.mark.parametrize("text", ["?", "D?", "", "A,-"])
def test_what_is_no_list_of_sections_is_refused(text):
    with pytest.raises(UsageError, match="A,B,C"):
        SectionPlan.parse(text)
