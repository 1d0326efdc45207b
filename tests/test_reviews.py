"""What a person's marks do to a plot's value. `test_sequences.py` mixes these steps."""

import csv
import io
import json
import math

import pytest

from pockmark.assays import ASSAYS
from pockmark.assays.annotation import Annotation
from pockmark.assays.area_share import AreaShare
from pockmark.assays.assay import Column
from pockmark.schema.options import Options
from pockmark.schema.result import Result, corners_of
from pockmark.store.store import Store
from stores import blank_photo, made_up, model_info, pages, put, send_review
from support import json_lines, leaf_photo, succeed

HOLE = {"name": "fecal", "outline": corners_of([300, 200, 330, 230])}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def one_photo(store, result, **options):
    return put(store, {"p1.jpg": result}, photo=blank_photo(), **options)[0]


def exported(store, *options):
    done = succeed("export", store, "--format", "csv", "--sections", "any", *options)
    return list(csv.DictReader(io.StringIO(done.stdout)))


def plot(store, *options):
    [row] = exported(store, *options)
    return row


def one_more(drawn):
    return {"marks": [*drawn["marks"], HOLE]}


@pytest.mark.parametrize("is_old", [False, True], ids=["this release's scan", "0.2.0's"])
def test_deleting_a_lesion_lowers_severity_and_undoing_or_accepting_changes_nothing(
    store, leaf, is_old
):
    result = leaf.engine(leaf_photo(), Options())
    if is_old:  # its outlines were larger than the masks that it measured
        marks = [m.as_dict() | {"area_px": round(0.8 * m.area_px)} for m in result.marks]
        severity = round(100 * sum(m["area_px"] for m in marks) / result.organs[0].area_px, 3)
        result = Result(**result.as_dict() | {"marks": marks, "severity_pct": severity})
    [capture_id] = put(store, {"p1.jpg": result}, photo=leaf_photo())
    before, smallest = plot(store), min(result.marks, key=lambda mark: mark.area_px)
    with pages(store) as client:
        marks = client.get(f"/api/photos/{capture_id}/correction").json()["drawn"]["marks"]
        fewer = [m for m, own in zip(marks, result.marks, strict=True) if own is not smallest]
        send_review(client, capture_id, lambda _: {"marks": fewer})
        left = result.severity_pct - 100 * smallest.area_px / result.organs[0].area_px
        assert float(plot(store)["severity_pct"]) == pytest.approx(left, rel=0.01)
        send_review(client, capture_id, lambda _: {"marks": marks[::-1]})
        assert plot(store) == before
        send_review(client, capture_id, accepted=True)
    assert plot(store) == before | {"corrected": "1", "reviewed": "1"}


def test_deleting_the_only_outline_leaves_no_value_until_one_is_drawn(store):
    capture_id, left = one_photo(store, 3), {"outline": corners_of([0, 0, 57, 400])}
    with pages(store) as client:
        reply = send_review(client, capture_id, lambda _: {"organs": []})
        assert (plot(store)["status"], "no outline" in reply.json()["note"]) == ("incomplete", True)
        assert "outline the region" in send_review(client, capture_id, accepted=True).text
        reply = send_review(client, capture_id, lambda _: {"organs": [left]}, accepted=True)
        assert (plot(store)["count"], "not counted: 2" in reply.json()["note"]) == ("1", True)
        reply = send_review(client, capture_id, lambda _: {"organs": []}, accepted=True)
        assert (reply.json()["accepted"], plot(store)["status"]) == (False, "incomplete")


@pytest.mark.parametrize(
    ("status", "with_outline"), [("retake", "incomplete"), ("no_organ", "complete")]
)
def test_accepting_a_failed_photo_never_makes_it_a_count_of_zero(store, status, with_outline):
    capture_id, root = one_photo(store, status), {"outline": corners_of([9, 9, 500, 300])}
    with pages(store) as client:
        assert "take it again" in send_review(client, capture_id, accepted=True).text
        assert (plot(store)["status"], plot(store)["count"]) == ("incomplete", "")
        send_review(client, capture_id, lambda _: {"organs": [root]}, accepted=True)
        assert plot(store)["status"] == with_outline
        send_review(client, capture_id, one_more, accepted=True)
    assert plot(store)["count"] == "1"


def test_a_photo_is_measured_at_the_scale_of_its_last_scan(store):
    def scan_at(scale):
        return one_photo(store, made_up(3, area_px=10_000), mm_per_px=scale)

    capture_id, densities = scan_at(0.1), []
    for scale in (1, 0.1, 1):
        scan_at(scale)
        densities.append(plot(store)["count_per_cm2"])
    with pages(store) as client:
        send_review(client, capture_id, accepted=True)
    assert [*densities, plot(store)["count_per_cm2"]] == ["0.03", "3.0", "0.03", "0.03"]
    scan_at(0.1)
    assert plot(store)["count_per_cm2"] == "3.0"


@pytest.mark.parametrize(("threshold", "count"), [(0.4, 64), (0.6, 61)])
def test_review_shows_the_marks_that_trial_counts(store, threshold, count):
    one_photo(store, 64)
    capture_id, model = one_photo(store, 61, confidence=0.6), f"lab-model@{threshold}"
    with pages(store) as client:
        client.get("/trial", params={"model": model})
        send_review(client, capture_id, one_more)
        assert plot(store, "--model", model)["count"] == str(count + 1)
        send_review(client, capture_id, lambda drawn: {"marks": drawn["marks"][:-1]})
        assert "Corrected" not in client.get("/photos").text
    for own, scanned in (("lab-model@0.4", "64"), ("lab-model@0.6", "61")):
        assert (plot(store, "--model", own)["count"], plot(store, "--model", own)["corrected"]) == (
            scanned,
            "0",
        )


def cut_off(assay, middle_x):
    turns = [n * math.pi / 30 for n in range(60)]
    outline = [[max(middle_x + 200 * math.cos(t), 0), 200 + 90 * math.sin(t)] for t in turns]
    model = model_info(assay=assay)
    mark = {"name": model.classes[0], "outline": corners_of([50, 190, 70, 210])}
    drawn = Annotation(organs=[{"outline": outline}], marks=[mark]).within((600, 400))
    return ASSAYS[assay].measure(drawn, model, (600, 400))


def test_a_root_that_is_cut_off_has_no_value_until_a_person_vouches_for_it(store):
    capture_id = one_photo(store, cut_off("holes", 140))
    with pages(store) as client:
        assert "vouch" in client.get("/").text
        assert capture_id in client.get("/photos?show=failed").text
        assert send_review(client, capture_id, one_more, accepted=True).json()["isCutOff"]
    assert (plot(store)["status"], "cut off" in plot(store)["problem"]) == ("incomplete", True)
    succeed("name", store, "p1.jpg", "--vouch")
    assert (plot(store)["count"], "cut off" in plot(store)["problem"]) == ("2", True)
    with pages(store) as client:
        assert capture_id not in client.get("/photos?show=failed").text
    succeed("name", store, "p1.jpg", "--no-vouch")
    put(store, {"p1 (2).jpg": 81})
    assert plot(store)["count"] == "81"


@pytest.mark.parametrize(("middle_x", "status"), [(140, "complete"), (-9, "incomplete")])
def test_a_share_stands_if_its_leaf_is_mostly_in_view(store, middle_x, status):
    one_photo(store, cut_off("lesions", middle_x))
    row = plot(store)
    assert (row["status"], bool(row["severity_pct"]), row["count"]) == (
        status,
        status == "complete",
        "",
    )


def test_labels_by_hand_outlast_a_model_of_other_classes(store):
    with pages(store, classes=["egg"], assay="holes") as client:
        capture_id = client.post("/api/photos?file=p1.jpg", content=blank_photo()).json()["id"]
        send_review(
            client, capture_id, lambda _: {"marks": [HOLE | {"name": "egg"}]}, accepted=True
        )
    with Store(store) as opened:
        opened.add_scan({capture_id: Options()}, made_up(9))
    put(store, {"p2.jpg": 3})
    for per in ("plot", "photo"):
        rows = exported(store, "--per", per)
        assert [(row["egg"], row["fecal"]) for row in rows] == [("1", ""), ("", "1")]
    coco = json.loads(succeed("export", store, "--format", "coco").stdout)
    assert [coco["categories"][a["category_id"] - 1]["name"] for a in coco["annotations"]] == [
        "egg"
    ]
    with pages(store) as client:
        assert send_review(client, capture_id, one_more).json()["counts"] == {"egg": 1, "fecal": 1}


def test_a_review_for_one_assay_neither_counts_for_another_nor_is_lost_to_it(store):
    capture_id = one_photo(store, 3)
    with pages(store) as client:
        send_review(client, capture_id, one_more)
        one_photo(store, made_up(5, model_info("leaves", "canopy")))
        send_review(client, capture_id, lambda drawn: {"marks": drawn["marks"][3:]})
    assert [plot(store, "--model", name)["count"] for name in ("lab-model", "leaves")] == ["4", "2"]


def test_a_new_assay_is_one_class(store, monkeypatch):
    class Scorch(AreaShare):
        name, usual_classes = "scorch", ("burn",)
        share_key, area_trait = "burnt_pct", "burnt_mm2"
        traits = ("burnt_pct", "burnt_mm2")
        columns = (Column("burnt_pct", "burnt %", ".1f"),)

    monkeypatch.setitem(ASSAYS, "scorch", Scorch())
    drawn = {
        "organs": [{"outline": corners_of([200, 100, 400, 325])}],
        "marks": [HOLE | {"name": "burn"}],
    }
    with pages(store, assay="scorch") as client:
        capture_id = client.post("/api/photos?file=p1.jpg", content=blank_photo()).json()["id"]
        assert "Outline a leaf" in client.get(f"/review/{capture_id}").text
        send_review(client, capture_id, lambda _: drawn, accepted=True)
        assert '<p id="count">2.0%' in client.get("/").text
        [row] = csv.DictReader(io.StringIO(client.get("/download/csv").text))
    [result] = json_lines(succeed("export", store, "--format", "jsonl").stdout)
    assert (row["burnt_pct"], result["burnt_pct"], result["organs"][0]["burnt_pct"]) == (
        "2.0",
        2,
        2,
    )
