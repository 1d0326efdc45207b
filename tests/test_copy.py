"""Stores in PostgreSQL, and copies between the two databases."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pockmark.errors import StoreError
from pockmark.schema.names import Name
from pockmark.store.capture import new_capture
from pockmark.store.photos import search
from pockmark.store.store import Store
from pockmark.store.tables import metadata
from stores import made_up, put, results_in, root_of
from support import ROOT, assert_one_line, call, succeed

pytestmark = pytest.mark.usefixtures("postgres")


def everything(folder):
    with Store(folder) as store, store.database.reading() as connection:
        tables = {
            t.name: sorted(map(repr, connection.execute(t.select())))
            for t in metadata.sorted_tables
        }
    photos = {path.name: path.read_bytes() for path in folder.glob("photos/*/*")}
    return tables, photos


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_a_store_goes_to_postgresql_and_back_whole(tmp_path, postgres, version):
    old = shutil.copytree(ROOT / "tests/formats" / version / "store", tmp_path / "old")
    succeed("copy", old, tmp_path / "central", "--database", postgres.create())
    succeed("copy", tmp_path / "central", tmp_path / "back")
    assert not (tmp_path / "central/pockmark.sqlite").exists()
    assert everything(old) == everything(tmp_path / "central") == everything(tmp_path / "back")
    exports = [
        succeed("export", tmp_path / n, "--format", "jsonl").stdout for n in ("old", "central")
    ]
    assert exports[0] == exports[1] != ""


def test_a_backup_beside_writers_is_whole_and_shares_space_with_the_last(tmp_path, postgres):
    live, stop = tmp_path / "live", threading.Event()
    succeed("create", live, "--database", postgres.create())
    put(live, root_of("p0", 1, 2, 3))

    def keep_writing():
        while not stop.is_set():
            put(live, root_of("p1", 4))

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing)
        try:
            succeed("copy", live, tmp_path / "monday")
            succeed("copy", live, tmp_path / "tuesday", "--link-to", tmp_path / "monday")
        finally:
            stop.set()
        writer.result()
    assert {path.stat().st_nlink for path in tmp_path.glob("monday/photos/*/*")} == {2}
    with Store(tmp_path / "tuesday") as backup:
        results = results_in(backup)
        assert all(backup.photo(result["capture"]["file"]) for result in results)
    assert len(results) == len(everything(tmp_path / "tuesday")[0]["captures"]) > 3


def test_nothing_is_overwritten_and_a_damaged_photo_is_told(tmp_path, postgres):
    put(tmp_path / "a", root_of("p1", 1, 2))
    put(tmp_path / "b", root_of("p2", 1))
    before = everything(tmp_path / "b")
    assert_one_line(call("copy", tmp_path / "a", tmp_path / "b"), "never overwritten")
    assert everything(tmp_path / "b") == before
    next(tmp_path.glob("a/photos/*/*")).write_bytes(b"rot")
    done = call("copy", tmp_path / "a", tmp_path / "c", "--database", url := postgres.create())
    assert (done.returncode, "is damaged, and was left out" in done.stderr) == (1, True)
    assert len(everything(tmp_path / "c")[0]["scan_results"]) == 2
    assert_one_line(call("create", tmp_path / "d", "--database", url), "belongs to another store")
    assert_one_line(call("create", tmp_path / "a", "--database", url), "is an SQLite store")
    assert_one_line(
        call("create", tmp_path / "c", "--database", postgres.create()), "another database"
    )


def test_a_password_is_neither_stored_nor_shown(tmp_path, postgres, monkeypatch):
    url = postgres.create()
    done = call("create", tmp_path, "--database", url.replace("@", ":hunter2@"))
    assert_one_line(done, "put its password in POCKMARK_DATABASE_PASSWORD")
    monkeypatch.setenv("POCKMARK_DATABASE_PASSWORD", "hunter2")
    wrong = call("create", tmp_path, "--database", url)
    assert_one_line(wrong, "password authentication failed")
    assert "hunter2" not in done.stderr + wrong.stderr
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("POCKMARK_DATABASE_PASSWORD_FILE", str(tmp_path / "none"))
    assert_one_line(call("create", tmp_path, "--database", url), "POCKMARK_DATABASE_PASSWORD_FILE")


def test_a_daemon_s_store_opens_while_its_server_is_away(tmp_path, postgres):
    succeed("create", tmp_path, "--database", postgres.create())
    capture = new_capture(b"photo", source="a", path="a\0.jpg", taken_at=1.8e9)
    postgres.stop()
    try:
        store = Store(tmp_path, patient=True)
        with pytest.raises(StoreError, match="onnection"):
            store.commit(capture, Name(), b"photo", made_up(3))
    finally:
        postgres.start()
    with store:
        assert store.commit(capture, Name(sample="p\0"), b"photo", made_up(3))
        [photo] = search(store, text="p\0")
        assert sum(photo.preferring().figures.counts.values()) == 3
