import json
import re
import shutil

import numpy as np
import pytest

from pockmark.evaluation.matching import match, precision_curves
from pockmark.schema.result import Mark
from support import LEAF, WEEVIL, assert_one_line, call, labels_in, need, succeed


def test_average_precision_is_that_of_pycocotools(rendered):
    need("pycocotools")
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    folder, rng = rendered("sections", 6, 2), np.random.default_rng(0)
    labels, truth = labels_in(folder), COCO(folder / "labels.json")
    ids = {image["file_name"]: image["id"] for image in truth.imgs.values()}
    matches, flat = [], []
    for photo in labels.photos:
        marks = []
        for box, class_id in [*zip(photo.xyxy, photo.mark_classes, strict=True)] * 2:
            box, score = box + rng.normal(0, 3, 4), rng.random()
            marks.append({"xyxy": box, "class": labels.classes[class_id], "confidence": score})
            flat.append([ids[photo.name], *box[:2], *(box[2:] - box[:2]), score, class_id + 1])
        matches.append(match(photo, [Mark(organ=0, **mark) for mark in marks], labels.classes))
    theirs = COCOeval(truth, truth.loadRes(np.array(flat)), "bbox")
    theirs.params.catIds, theirs.params.maxDets = [1, 2], [1, 10, 1000]
    theirs.evaluate()
    theirs.accumulate()
    for class_id, name in enumerate(labels.classes):
        ours = precision_curves(matches, class_id, labels.marks_found[name])
        assert 0.1 < ours.mean() < 0.9
        np.testing.assert_allclose(ours, theirs.eval["precision"][:, :, class_id, 0, 2], atol=1e-6)


def test_a_report_agrees_with_scan_and_needs_nothing_else(rendered, weevil, tmp_path):
    need("matplotlib")
    data = shutil.copytree(rendered("sections", 6, 2), tmp_path / "data")
    kinds = ["<script>alert(1)</script>", "Kabode"]
    rows = "".join(f"ROOT7002-{n + 1};{kinds[n % 2]}\n" for n in range(6))
    (data / "cultivars.csv").write_text("Sample;Cultivar\n" + rows)
    command = ["evaluate", data, "--model", WEEVIL, "--out", tmp_path / "out"]
    found = json.loads(succeed(*command, "--by", "cultivar", "--jsonl").stdout)
    assert found == json.loads((tmp_path / "out/report.json").read_text())
    counted = {result["source"]: len(result["marks"]) for result in weevil.scan_all(data)}
    assert {row["source"]: row["measured"] for row in found["photos"]} == counted
    table = np.array(found["confusion"]["true_by_found"])
    assert table[:, :-1].sum() == sum(counted.values())
    assert table[:-1].sum(axis=1).tolist() == [row["marks"] for row in found["classes"].values()]
    own = next(row for row in found["sweep"] if row["confidence"] == found["model"]["confidence"])
    assert own["rmse"] == pytest.approx(found["count_rmse"], abs=1e-3)
    assert list(found["breakdown"]["Cultivar"]) == kinds
    page = (tmp_path / "out/report.html").read_text()
    assert "<script" not in page
    assert "from rendered photos" in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert_one_line(call(*command, "--by", "colour"), "Cultivar")


def test_the_real_leaves_that_leaf_spot_has_not_seen(data, tmp_path):
    need("matplotlib")
    for part in ("images", "masks"):
        shutil.copytree(data / "coffee-leaves" / part / "val", tmp_path / part)
        shutil.copy(min((data / "coffee-leaves" / part / "train").iterdir()), tmp_path / part)
    done = succeed("evaluate", tmp_path, "--model", LEAF, "--out", tmp_path / "a.html", "--jsonl")
    found = json.loads(done.stdout)
    assert len(found["photos"]) == 50
    assert "1 photos that trained" in done.stderr
    assert found["map50"] >= 0.8
    assert found["severity_r2"] >= 0.95
    assert found["pixel_f1"] > found["pixel_iou"] >= 0.75
