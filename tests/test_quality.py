"""A bad photo gives the clean photo's figure, or none and a reason."""

import cv2
import numpy as np
import pytest

from pockmark import Scanner
from pockmark.pipeline import boxes
from pockmark.pipeline.segment import typical_size_px
from pockmark.render.leaf import photograph_leaf
from pockmark.render.spoiling import SPOILERS, Subject
from support import WEEVIL, leaf_photo, root_photo, root_scene, saved, total


def spoiled(scene, kind, step, organ_size_px=560):
    subject = Subject(scene.rgb, scene.organs, organ_size_px / typical_size_px(scene.organs))
    return saved(SPOILERS[kind].spoil(subject, step))


@pytest.mark.parametrize(
    ("kind", "step", "reason"),
    [
        ("half blurred", 7, "too blurred"),
        ("middle blurred", 7, "too blurred in part"),
        ("hot spot", 0.6, "glare"),
    ],
)
def test_a_fault_in_part_of_a_root_is_a_retake_that_shows_where(weevil, kind, step, reason):
    scene = root_scene()
    result = weevil.scan(spoiled(scene, kind, step))
    assert (result["status"], result["counts"]) == ("retake", None)
    assert reason in result["error"]
    [trouble] = result["trouble"]
    assert trouble["reason"] == result["error"]
    assert (
        boxes.share_inside(np.array(trouble["xyxy"]), boxes.grow(scene.organs[0].xyxy, 20)) > 0.99
    )


def test_one_bad_root_makes_a_tray_a_retake(weevil):
    good = root_scene().rgb
    result = weevil.scan(saved(np.vstack([good, cv2.GaussianBlur(good, (0, 0), 6), good])))
    assert result["status"] == "retake"
    assert result["error"].startswith("1 of the 3")
    assert len(good) < boxes.centres(np.array(result["trouble"][0]["xyxy"]))[1] < 2 * len(good)


def test_one_bad_leaf_is_left_out_of_a_share(leaf):
    good = photograph_leaf(1).rgb
    soft = cv2.GaussianBlur(photograph_leaf(2, 0).rgb, (0, 0), 22)
    result = leaf.scan(saved(np.vstack([good, soft, good])))
    assert (result["status"], len(result["organs"])) == ("ok", 2)
    assert result["severity_pct"] == pytest.approx(
        leaf.scan(leaf_photo(1))["severity_pct"], rel=0.1
    )
    [left_out] = result["left_out"]
    assert "blurred" in left_out["reason"]
    assert len(good) < boxes.centres(np.array(left_out["xyxy"]))[1] < 2 * len(good)
    assert leaf.scan(saved(np.vstack([soft, good, soft])))["status"] == "retake"


def test_a_retake_can_be_overruled_here_and_through_triton(weevil, server):
    photo = spoiled(root_scene(), "hot spot", 0.6)
    refused, result = weevil.scan(photo), Scanner(WEEVIL, anyway=True).scan(photo)
    assert 0 < total(result) < len(root_scene().xyxy)
    assert (result["overruled"], result["trouble"]) == (refused["error"], refused["trouble"])
    assert Scanner(WEEVIL, anyway=True, server=server).scan(photo) == result
    assert Scanner(WEEVIL, server=server).scan(photo) == refused
    assert "overruled" not in Scanner(WEEVIL, anyway=True).scan(root_photo())


def test_a_root_is_no_eaten_leaf():
    assert [Scanner("leaf-eaten").scan(root_photo(seed))["counts"] for seed in (1, 2)] == [
        None,
        None,
    ]
