import errno
import os
import random
import shutil
import threading
import time

import pytest

from pockmark.errors import ScanError
from pockmark.ingest.config import load_config
from pockmark.ingest.daemon import run_daemon
from pockmark.ingest.monitor import Monitor
from pockmark.render.leaf import photograph_leaf
from pockmark.render.video import qr_code
from pockmark.runtimes.local import LocalEngine
from rig import kill_at_random
from support import (
    LEAF,
    assert_one_line,
    free_port,
    json_lines,
    leaf_photo,
    need,
    run,
    saved,
    wait_for,
)


def outcomes(rig):
    return {result["source"]: result["status"] for result in rig.results()}


def test_a_folder_once(rig, leaf):
    labelled = photograph_leaf(3).rgb
    code = qr_code("NASPOT 8 c", 5)
    labelled[20 : 20 + len(code), 20 : 20 + len(code)] = code
    files = {
        "Namulonge/Rep 02/p12 A.jpg": leaf_photo(1),
        "DCIM/100CANON/IMG_0412.JPG": leaf_photo(2),
        "DCIM/100CANON/IMG_0412.CR2": b"the same shot, raw",
        "IMG_0413.jpg": saved(labelled, orientation=6),
        ".p13 A.jpg.part": leaf_photo(1),
    }
    for name, content in files.items():
        rig.save(name, content)
    done = rig.once()
    assert (done.returncode, done.stdout) == (0, "")
    assert {line["event"] for line in json_lines(done.stderr)} >= {"start", "result", "stop"}
    exported = json_lines(run("export", rig.store, "--format", "jsonl").stdout)
    assert [(r["trial"], r["replication"], r["sample"], r["section"]) for r in exported] == [
        (None, None, None, None),
        (None, None, "NASPOT 8", "C"),
        ("Namulonge", "2", "p12", "A"),
    ]
    for result in exported:
        photo = files[result["source"]]
        assert leaf.scan(photo, source=result["source"]).items() <= result.items()
        assert (rig.store / result["capture"]["file"]).read_bytes() == photo
    assert all((rig.incoming / name).read_bytes() == content for name, content in files.items())
    assert rig.spooled() == 0

    assert '"result"' not in rig.once().stderr  # nothing is read again
    (rig.incoming / "IMG_0413.jpg").touch()
    stat = (rig.incoming / "Namulonge/Rep 02/p12 A.jpg").stat()
    rig.save("Namulonge/Rep 02/p12 A.jpg", leaf_photo(4))
    os.utime(rig.incoming / "Namulonge/Rep 02/p12 A.jpg", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    rig.once()
    assert [result["sample"] for result in rig.results()] == [None, "NASPOT 8", "p12", "p12"]


def test_files_that_come_slowly_or_stay_bad(rig):
    photo = leaf_photo(1)
    daemon = rig.start()
    rig.save("slow.jpg", photo[:60_000])
    rig.save("zeros.jpg", photo[:60_000].ljust(len(photo), b"\0"))
    rig.save("bad.jpg", photo[:50_000])
    rig.save("empty.jpg", b"")
    rig.save(".hidden.tmp", leaf_photo(2))
    (rig.incoming / ".hidden.tmp").rename(rig.incoming / "renamed.jpg")
    rig.wait_for_results(1)
    assert outcomes(rig) == {"renamed.jpg": "ok"}
    assert_one_line(rig.once(), "another pockmark ingest")
    daemon.kill()
    daemon.wait()
    rig.save("slow.jpg", photo)
    rig.save("zeros.jpg", photo)
    rig.start()
    wait_for(lambda: len(outcomes(rig)) == 5 and not rig.spooled())
    causes = {result["source"]: result["error"] for result in rig.results() if result["error"]}
    assert len(rig.results()) == 5
    assert causes.keys() == {"bad.jpg", "empty.jpg"}
    assert "cut off" in causes["bad.jpg"]
    assert "empty" in causes["empty.jpg"]
    rig.save("bad.jpg", leaf_photo(3))
    rig.save("empty.jpg", leaf_photo(4))
    wait_for(lambda: [result["status"] for result in rig.results()] == ["ok"] * 5)


def test_a_share_that_comes_late_and_holds_the_store(rig):
    rig.configure({"name": "all", "folder": "."}, {"name": "share", "folder": "../share"})
    rig.save("p1.jpg", leaf_photo(1))
    rig.start()
    wait_for(lambda: "share: cannot list" in rig.log())
    rig.wait_for_results(1)
    shutil.copytree(rig.incoming, rig.folder.parent / "share")
    rig.wait_for_results(2)
    time.sleep(1.5)
    assert list(outcomes(rig)) == ["incoming/p1.jpg", "p1.jpg"]


def test_the_spool_grows_while_the_server_is_away_then_drains(rig):
    need("pytriton")
    port = free_port()
    rig.configure(server=f"127.0.0.1:{port}")
    for seed in range(3):
        rig.save(f"p{seed}.jpg", leaf_photo(seed))
    daemon = rig.start()
    wait_for(lambda: rig.spooled() == 3 and rig.events("server"))
    assert rig.metric("pockmark_spool_photos") == 3
    assert rig.metric("pockmark_trouble", part="server") == 1
    daemon.terminate()
    assert daemon.wait(20) == 0
    shutil.rmtree(rig.incoming)  # the card is taken out
    rig.start()
    rig.launch("serve", "--model", LEAF, "--port", port)
    assert [result["status"] for result in rig.wait_for_results(3)] == ["ok"] * 3
    wait_for(lambda: rig.metric("pockmark_results_total", status="ok") == 3 and not rig.spooled())


def test_kills_lose_nothing_and_double_nothing(rig):
    need("pytriton")
    names = kill_at_random(rig, leaf_photo(), 6, random.Random(0))
    assert sorted((r["source"], r["status"]) for r in rig.results()) == sorted(
        (n, "ok") for n in names
    )


@pytest.fixture
def in_this_process(rig):
    """Starts the daemon on a thread, where its disk and its engine can be made to fail."""
    stop, monitor = threading.Event(), Monitor(["bench"])
    arguments = (load_config(rig.config), monitor, stop)
    thread = threading.Thread(target=run_daemon, args=arguments, kwargs={"once": False})
    yield lambda: thread.start() or monitor
    stop.set()
    thread.join()


@pytest.mark.parametrize(("module", "part"), [("ingest.spool", "disk"), ("store.store", "store")])
def test_a_full_disk_pauses_and_loses_nothing(rig, in_this_process, monkeypatch, module, part):
    monitor = in_this_process()
    rig.save("p0.jpg", leaf_photo(0))
    rig.wait_for_results(1)

    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(f"pockmark.{module}.write_durably", no_space)
        rig.save("p1.jpg", leaf_photo(1))
        wait_for(lambda: monitor.has_trouble(part))
        assert "No space left" in monitor.lines()[-1]
        assert len(rig.results()) == 1
    assert [result["status"] for result in rig.wait_for_results(2)] == ["ok", "ok"]
    wait_for(lambda: not monitor.has_trouble(part))


def test_a_failure_that_is_not_the_files_is_never_stored(rig, in_this_process, monkeypatch):
    scan, failing = LocalEngine.__call__, {leaf_photo(0)}

    def fail_one(engine, views, options):
        if views[0] in failing:
            raise ScanError("out of GPU memory")
        return scan(engine, views, options)

    monkeypatch.setattr(LocalEngine, "__call__", fail_one)
    for seed in range(3):
        rig.save(f"p{seed}.jpg", leaf_photo(seed))
    in_this_process()
    assert [result["source"] for result in rig.wait_for_results(2)] == ["p1.jpg", "p2.jpg"]
    wait_for(lambda: rig.spooled() == 1)
    failing.clear()
    assert [result["status"] for result in rig.wait_for_results(3)] == ["ok"] * 3


def test_once_gives_up_on_an_absent_server_and_keeps_the_photo(rig, monkeypatch):
    monkeypatch.setattr("pockmark.ingest.daemon._GIVE_UP_S", 1)
    rig.configure(server=f"127.0.0.1:{free_port()}")
    rig.save("p0.jpg", leaf_photo(0))
    assert not run_daemon(load_config(rig.config), Monitor(["bench"]), threading.Event(), once=True)
    assert (rig.spooled(), rig.results()) == (1, [])
