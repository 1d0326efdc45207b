import csv
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pockmark.errors import StoreError
from pockmark.ingest.spool import Spool
from pockmark.inputs.bundle import load_bundle
from pockmark.recording import examine
from pockmark.store.capture import new_capture
from pockmark.store.photos import every_photo
from pockmark.store.store import Store
from pockmark.store.tables import metadata
from stores import results_in
from support import (
    LEAF,
    ROOT,
    assert_one_line,
    call,
    edited_bundle,
    json_lines,
    leaf_photo,
    need,
    run,
)

FORMAT_1 = ROOT / "tests/formats/1"

pytestmark = pytest.mark.usefixtures("either_database")


def export(store, *options):
    return json_lines(call("export", store, "--format", "jsonl", *options).stdout)


def test_a_result_is_keyed_by_capture_model_and_options(rig, tmp_path):
    rig.save("rep1/p1 A.jpg", leaf_photo(1))
    scan = ["scan", rig.incoming, "--model", LEAF, "--store", rig.store]
    [printed] = json_lines(run(*scan, "--jsonl").stdout)
    run(*scan, "--confidence", load_bundle(LEAF).manifest.confidence)
    call("scan", rig.incoming / "rep1/p1 A.jpg", *scan[2:])
    [stored] = export(rig.store)
    assert printed.items() <= stored.items()
    assert "already" in call("rescan", rig.store, "--model", LEAF).stderr

    run(*scan, "--confidence", 0.9)
    shutil.rmtree(rig.incoming)
    other = edited_bundle(tmp_path / "other", lambda manifest: None, LEAF)
    assert call("rescan", rig.store, "--model", other).returncode == 0
    first, strict, again = export(rig.store)
    assert first == stored
    assert strict["options"] == {"confidence": 0.9}
    assert (again["model"]["name"], again["marks"]) == ("other", first["marks"])
    assert export(rig.store, "--model", "other") == [again]
    assert len(list(rig.store.glob("photos/*/*"))) == 1

    (rig.store / first["capture"]["file"]).write_bytes(b"rot")
    damaged = call("rescan", rig.store, "--model", LEAF, "--confidence", 0.5)
    assert (damaged.returncode, "is damaged" in damaged.stdout) == (1, True)
    assert len(export(rig.store)) == 3


def test_conflicts_are_listed_and_photos_named_later(rig):
    for name, seed in {"p1 A.jpg": 1, "p2 A.jpg": 1, "IMG_0001.jpg": 2, "p3 A.jpg": 2}.items():
        rig.save(name, leaf_photo(seed))
    rig.once()

    def listed(option):
        return [
            row["path"] for row in json_lines(call("photos", rig.store, option, "--jsonl").stdout)
        ]

    assert listed("--conflicts") == ["p1 A.jpg", "p2 A.jpg"]
    assert listed("--unnamed") == ["IMG_0001.jpg"]
    assert call("photos", rig.store).stdout.count("CONFLICT") == 2
    assert call("name", rig.store, "IMG_0001.jpg", "p3", "a").returncode == 0
    assert call("name", rig.store, rig.results()[2]["capture"]["id"][:8], "p1").returncode == 0
    assert listed("--conflicts") == listed("--unnamed") == []
    (rig.incoming / "IMG_0001.jpg").touch()
    rig.once()
    assert [result["sample"] for result in rig.results()] == ["p3", "p1", "p1", "p3"]
    assert [bool(result["capture"]["copy_of"]) for result in rig.results()] == [
        False,
        False,
        True,
        True,
    ]
    assert_one_line(call("name", rig.store, "%", "x"), "no photo")


def scanned(scanner, photo):
    capture = new_capture(photo, source="bench", path="p1.jpg", taken_at=0)
    return tuple(vars(examine(scanner.engine, capture, photo)).values())


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "out of order"])
@pytest.mark.parametrize(
    ("versions", "kept"),
    [
        (lambda: [leaf_photo(1)[:9000], leaf_photo(1)], [1]),
        (lambda: [leaf_photo(1) + b"half a trail", leaf_photo(1) + b"half a trailer"], [1]),
        (lambda: [b"not yet a photo", leaf_photo(1)], [1]),
        (lambda: [leaf_photo(1), leaf_photo(2)], [0, 1]),
        (lambda: [leaf_photo(1), leaf_photo(2)[:9000]], [0, 1]),
    ],
    ids=[
        "cut off, then whole",
        "still growing",
        "unreadable, then whole",
        "a new photo",
        "a new photo, cut off",
    ],
)
def test_which_versions_of_a_file_are_kept(tmp_path, leaf, versions, kept, order):
    commits = [scanned(leaf, photo) for photo in versions()]
    with Store(tmp_path, create=True) as store:
        for commit in commits[::order] * 2:
            store.commit(*commit)
        assert [r["capture"]["id"] for r in results_in(store)] == [commits[n][0].id for n in kept]


def test_an_error_gives_way_when_the_old_bytes_come_back(tmp_path, leaf):
    with Store(tmp_path, create=True) as store:
        for photo in (leaf_photo(), leaf_photo()[:9000], leaf_photo()):
            store.commit(*scanned(leaf, photo))
        assert [result["status"] for result in results_in(store)] == ["ok"]


def test_captures_are_listed_across_pages(tmp_path, leaf, monkeypatch):
    monkeypatch.setattr("pockmark.store.photos._LISTED_AT_ONCE", 2)
    capture, *rest = scanned(leaf, leaf_photo())
    with Store(tmp_path, create=True) as store:
        for place in "abcde":
            store.commit(capture.model_copy(update={"location": place, "path": place}), *rest)
        assert sorted(photo.path for photo in every_photo(store)) == list("abcde")


def test_many_writers_of_one_result_make_one_row(tmp_path, leaf):
    commit = scanned(leaf, leaf_photo())

    def write(_):
        with Store(tmp_path, create=True) as store:
            store.commit(*commit)
            return len(results_in(store))

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(write, range(12))) == {1}


def test_the_migrations_make_the_tables_that_the_code_uses(tmp_path):
    with Store(tmp_path, create=True) as store, store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_what_is_no_store_is_refused(tmp_path):
    assert_one_line(call("export", tmp_path, "--format", "jsonl"), "not a store")
    assert not list(tmp_path.iterdir())
    (tmp_path / "pockmark.sqlite").write_bytes(b"not a database" * 99)
    assert_one_line(call("export", tmp_path, "--format", "jsonl"), "not a database")


@pytest.fixture
def format_1(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "1")


def test_format_1_opens_whole(format_1):
    expected = json_lines((format_1 / "export.jsonl").read_text())
    with Store(format_1 / "store") as store:
        for result, old in zip(results_in(store), expected, strict=True):
            assert old.pop("capture").items() <= result["capture"].items()
            assert old.items() <= result.items()
            assert store.photo(result["capture"]["file"])
    assert load_bundle(format_1 / "bundle").digest == expected[0]["model"]["digest"]
    config = "{model: bundle, store: store, spool: spool, sources: [{name: bench, folder: none}]}"
    (format_1 / "none").mkdir()
    (format_1 / "rig.yaml").write_text(config)
    assert run("ingest", format_1 / "rig.yaml", "--once").returncode == 0
    drained = export(format_1 / "store")[-1]
    assert (drained["trial"], drained["sample"], drained["status"]) == ("Serere", "p3", "no_organ")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_newer_store_or_spool_is_refused_untouched(format_1):
    with closing(sqlite3.connect(format_1 / "store/pockmark.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '99'")
    (format_1 / "spool/spool-version").write_text("99\n")
    before = contents(format_1)
    with pytest.raises(StoreError, match=r"version 99.*upgrade"):
        Store(format_1 / "store", create=True)
    with pytest.raises(StoreError, match=r"version 99.*upgrade"):
        Spool(format_1 / "spool")
    config = "{model: bundle, store: store, sources: [{name: bench, folder: none}]}"
    (format_1.parent / "rig.yaml").write_text(
        config.replace(": bundle", ": 1/bundle").replace(": store", ": 1/store")
    )
    assert_one_line(run("ingest", format_1.parent / "rig.yaml"), "version 99")
    assert contents(format_1) == before


def test_a_damaged_spool_entry_is_set_aside_and_blocks_nothing(rig, format_1):
    shutil.copytree(format_1 / "spool", rig.store / "spool")
    [entry] = rig.store.glob("spool/queue/*")
    entry.write_bytes(entry.read_bytes()[:-9])
    rig.save("p1.jpg", leaf_photo())
    assert rig.once().returncode == 1
    assert [result["source"] for result in rig.results()] == ["p1.jpg"]
    assert (rig.store / "spool/damaged" / entry.name).exists()


def test_format_2_opens_whole(tmp_path):
    kept = shutil.copytree(FORMAT_1.with_name("2"), tmp_path / "2")
    expected = json_lines((kept / "export.jsonl").read_text())
    for result, old in zip(export(kept / "store"), expected, strict=True):
        assert old.pop("capture").items() <= result["capture"].items()
        assert old.items() <= result.items()
    plots = call("export", kept / "store", "--format", "csv", "--model", "blind").stdout
    [new], [old] = (
        csv.DictReader(t.splitlines()) for t in (plots, (kept / "plots.csv").read_text())
    )
    # Its review has classes that its model lacks, which had no columns then.
    assert int(new.pop("fecal")) + int(new.pop("no_fecal")) + int(new["hole"] or 0) == int(
        new["count"]
    )
    assert new == old


def test_format_3_opens_whole_with_the_spool_of_its_time(tmp_path):
    need("scipy", "pymavlink", "shapefile")
    kept = shutil.copytree(FORMAT_1.with_name("3"), tmp_path / "3")
    for result, old in zip(
        export(kept / "store"), json_lines((kept / "export.jsonl").read_text()), strict=True
    ):
        assert old.pop("capture").items() <= result["capture"].items()
        assert old.items() <= result.items()
    plots = json_lines(call("map", kept / "store", "--buffer", 0, "--jsonl").stdout)
    for plot, old in zip(plots, json_lines((kept / "plots.jsonl").read_text()), strict=True):
        assert old.items() <= plot.items()
    with Spool(kept / "spool") as spool:
        capture, _ = spool.read(spool.take(0))
    assert (capture.flight, capture.pose.yaw_deg) == ("example", 0)
