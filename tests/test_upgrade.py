"""A bench's store of format 3, with each figure that 0.2.0 got wrong, and its exports of then."""

import csv
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from pockmark.store.photos import every_photo
from pockmark.store.store import Store
from support import ROOT, assert_one_line, call, succeed

BENCH = ROOT / "tests/formats/3/bench"
NO_VALUE = {"status": "incomplete"}
MENDED = {
    "roots": {
        "blurred": NO_VALUE,
        "cut": NO_VALUE,
        "no outline": NO_VALUE,
        "outside": {"count": "1"},
        "rescaled": {"count_per_cm2": "0.3"},
        "undone": {"count": "3", "corrected": "0"},
    },
    "leaves": {"accepted": {"severity_pct": "2.011"}, "one less": {"severity_pct": "1.657"}},
    "plots": {"one aside": NO_VALUE},
}


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(BENCH / "store", tmp_path / "store")


def assert_upgraded(store):
    for trial, mended in MENDED.items():
        done = succeed("export", store, "--format", "csv", "--trial", trial, "--sections", "any")
        texts = done.stdout, (BENCH / f"{trial}.csv").read_text()
        for new, old in zip(*(csv.DictReader(io.StringIO(text)) for text in texts), strict=True):
            expected = mended.get(old["plot"], old)
            assert expected.items() <= new.items()
            assert (new == old) == (expected is old)


def test_its_exports_are_the_same_but_for_those_that_were_wrong(store):
    assert_upgraded(store)
    with Store(store) as opened:
        assert [photo.sample for photo in every_photo(opened) if photo.fault] == ["broken"]


def test_it_upgrades_in_postgresql_too(store, postgres):
    url = postgres.create()
    engine = sa.create_engine(
        sa.make_url(url).set(drivername="postgresql+psycopg", password=postgres.password)
    )
    old, config = sa.create_engine(f"sqlite:///{store}/pockmark.sqlite"), Config()
    config.set_main_option("script_location", "pockmark.store:migrations")
    with engine.begin() as config.attributes["connection"], old.connect() as source:
        command.upgrade(config, "3")
        (tables := sa.MetaData()).reflect(source)
        for table in tables.sorted_tables:
            rows = source.execute(table.select()).mappings().all()
            if rows and table.name != "alembic_version":
                config.attributes["connection"].execute(table.insert(), rows)
    engine.dispose()
    old.dispose()
    (store / "pockmark.sqlite").unlink()
    (store / "pockmark.postgres").write_text(url)
    assert_upgraded(store)


def dump(store):
    with closing(sqlite3.connect(store / "pockmark.sqlite")) as database:
        return list(database.iterdump())


@pytest.mark.parametrize("statement", ["INSERT INTO reviews", "DROP TABLE flown_plots"])
def test_a_migration_that_is_killed_loses_nothing(store, statement):
    code = (
        "import os, sys, sqlalchemy as sa; from pockmark.cli import main\n"
        "def kill(connection, cursor, statement, *_):\n"
        f"    if {statement!r} in statement: os.kill(os.getpid(), 9)\n"
        "sa.event.listen(sa.Engine, 'after_cursor_execute', kill); main(['photos', sys.argv[1]])"
    )
    before = dump(store)
    assert subprocess.run([sys.executable, "-c", code, store]).returncode == -9
    assert dump(store) == before
    assert_upgraded(store)


@pytest.fixture
def read_only(monkeypatch):
    """Takes write access away. Root cannot lose it, and is only told so."""

    def lock(folder):
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o555)
        if os.geteuid() == 0:
            monkeypatch.setattr(
                os, "access", lambda path, mode: not str(path).startswith(str(folder))
            )
        return folder

    return lock


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_store_on_a_read_only_disk_is_exported_and_copied(
    store, tmp_path, read_only, is_upgraded
):
    if is_upgraded:
        succeed("photos", store)
    before = {path: path.stat().st_mtime_ns for path in (read_only(store), *store.rglob("*"))}
    assert_upgraded(store)
    succeed("copy", store, tmp_path / "copy")
    assert_upgraded(tmp_path / "copy")
    assert_one_line(call("name", store, "roots/plain.jpg", "p1"), "read-only")
    assert {path: path.stat().st_mtime_ns for path in (store, *store.rglob("*"))} == before


def test_a_flight_on_a_read_only_disk_has_its_figures(tmp_path, read_only):
    store = read_only(shutil.copytree(BENCH.with_name("store"), tmp_path / "store"))
    first = succeed("export", store, "--format", "jsonl", "--per", "plot").stdout.splitlines()[0]
    assert json.loads(first)["count"] == 72
