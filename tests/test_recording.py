"""Each door leads a photo to the same stored scan."""

import threading

import pytest

from pockmark import recording
from pockmark.assays import unmeasured
from pockmark.ingest.config import config_of
from pockmark.ingest.daemon import run_daemon
from pockmark.ingest.monitor import Monitor
from pockmark.ingest.uplink import Uplink
from pockmark.inputs.files import find_plots
from pockmark.schema.options import Options
from pockmark.store.capture import new_capture
from pockmark.store.photos import every_photo
from pockmark.store.store import Store
from pockmark.store.versions import stored_versions
from pockmark.system.access import Credentials
from stores import FakeEngine, blank_photo, made_up, model_info, pages, results_in
from support import json_lines, need, succeed

# Each view is labelled with a digit. Together they give what no average of them would.
SCORES = {b"1": 1, b"2": 1, b"3": 5, b"12": 3, b"13": 5}


@pytest.fixture
def scorer():
    info = model_info("scorer", "plot-score")

    def score(views, _):
        found = SCORES[bytes(sorted(view[-1] for view in views))]
        chances = {str(found): 0.8, "9": 0.2}
        return made_up(0, info, score=found, probabilities=chances, views=len(views))

    return FakeEngine(info, score)


def take(door, store, engine, path, photo):
    """Brings in a photo whose file is new, or has been written over."""
    if door == "upload":
        with pages(store, engine) as client:
            return client.post("/api/photos", params={"file": path}, content=photo).json()
    (folder := store.with_name("camera")).mkdir(exist_ok=True)
    (folder / path).write_bytes(photo)
    if door == "ingest":
        config = config_of(store, {"name": "a", "folder": folder}, spool=store / "spool")
        assert run_daemon(
            config, Monitor(["a"]), threading.Event(), once=True, connect=lambda: engine
        )
    else:
        with Store(store, create=True) as opened:
            list(recording.scan_files(opened, engine, find_plots([folder / path]), Options()))


def plot(store):
    [row] = json_lines(succeed("export", store, "--format", "jsonl", "--per", "plot").stdout)
    return row["score"], row["problem"]


DOORS = pytest.mark.parametrize("door", ["scan", "ingest", "upload"])


@DOORS
def test_views_are_scored_together_and_a_wrong_one_leaves_no_trace(tmp_path, scorer, door):
    take(door, store := tmp_path / "store", scorer, "p1 top.jpg", blank_photo(b"1"))
    take(door, store, scorer, "p1 bottom.jpg", blank_photo(b"3"))
    assert plot(store) == (5, "")
    succeed("name", store, "p1 bottom.jpg", "--set-aside")
    assert plot(store) == (1, "")
    take(door, store, scorer, "p1 bottom (2).jpg", blank_photo(b"2"))
    assert plot(store) == (3, "")
    with Store(store) as opened:
        assert [(r["score"], r["views"]) for r in results_in(opened)] == [(3, 2), (5, 1), (3, 2)]
        assert recording.not_yet_scanned(opened, scorer, None) == []


def test_a_remote_rig_scores_views_together_too(tmp_path, scorer, monkeypatch):
    need("fastapi")
    from fastapi.testclient import TestClient

    from pockmark.web.receiving import make_receiver

    with Store(tmp_path, create=True) as store, Uplink("", Credentials("token")) as uplink:
        door = TestClient(make_receiver(store, None), base_url="http://localhost")
        headers = {"x-pockmark": "1", "x-pockmark-client": "rig"}

        def send(method, path, body):
            return (
                door.request(method, path, content=body, headers=headers)
                .raise_for_status()
                .status_code
            )

        monkeypatch.setattr(uplink, "_send", send)
        for path, label in (("p1 top.jpg", b"1"), ("P01 bottom.jpg", b"2")):
            capture = new_capture(blank_photo(label), source="a", path=path, taken_at=0)
            recording.keep(uplink, scorer, recording.examine(scorer, capture, blank_photo(label)))
    assert plot(tmp_path) == (3, "")


def test_views_that_are_named_later_say_so_until_a_model_joins_them(tmp_path, scorer):
    take("scan", store := tmp_path / "store", scorer, "p1 top.jpg", blank_photo(b"1"))
    take("scan", store, scorer, "IMG_0001.jpg", blank_photo(b"2"))
    succeed("name", store, "IMG_0001.jpg", "p1", "bottom")
    assert "scored apart" in plot(store)[1]
    with Store(store) as opened:
        due = recording.not_yet_scanned(opened, scorer, None)
        assert [result.views for result in recording.rescan(opened, scorer, due, None)] == [2]
    assert plot(store) == (3, "")


@DOORS
def test_a_photo_that_met_a_model_s_limit_stays_when_another_takes_its_name(tmp_path, door):
    info, store = model_info(), tmp_path / "store"
    results = {b"1": unmeasured(info, "error", "the limit is 5000 tiles"), b"2": made_up(3)}
    engine = FakeEngine(info, lambda views, _: results[views[0][-1:]])
    for label in results:
        take(door, store, engine, "image.jpg", blank_photo(label))
    with Store(store) as opened:
        assert [result["status"] for result in results_in(opened)] == ["error", "ok"]


def test_without_a_model_photos_are_kept_and_no_result_is_made_up(tmp_path):
    broken = take("upload", store := tmp_path / "store", None, "image.jpg", blank_photo()[:900])
    whole = take("upload", store, None, "image.jpg", blank_photo())
    assert ("cut off" in broken["problem"], whole["problem"]) == (True, None)
    with Store(store) as opened:
        assert [(bool(p.fault), p.scans) for p in every_photo(opened)] == [(True, []), (False, [])]
        assert stored_versions(opened) == []
    [listed] = json_lines(succeed("export", store, "--format", "jsonl").stdout)
    assert (listed["status"], listed["error"]) == ("error", broken["problem"])
    with pages(store) as client:
        assert "Unreadable" in client.get("/photos?show=failed").text
