"""The ingest daemon, with the real processes that the tests use."""

import csv
import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from common import LEAF, RUNS, WEEVIL, real, rendered, row, seconds
from pockmark.cli import main as pockmark
from pockmark.ingest.folder import PATIENCE_S, stamp_of
from pockmark.ingest.spool import Spool
from pockmark.inputs.bundle import load_bundle
from pockmark.inputs.files import find_photos
from pockmark.server.launch import serving
from rig import Mediamtx, Rig, kill_at_random
from support import leaf_photo, run, wait_for

SOAK_MINUTES = 20


@contextmanager
def new_rig() -> Iterator[Rig]:
    RUNS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=RUNS) as folder, Rig(Path(folder)) as rig:
        yield rig


def bench_video(count: int) -> tuple[Path, list[dict]]:
    folder = RUNS / "bench" / f"video-{count}"
    if not folder.exists():
        pockmark(
            ["render", str(folder), "--kind", "video", "--count", str(count), "--seed", "5000"]
        )
    with (folder / "truth.csv").open() as truth:
        return folder / "bench.mp4", list(csv.DictReader(truth))


def label(result: dict) -> str:
    return f"{result['sample']} {result['section']}"


def video() -> None:
    """a rendered 1080p video of 50 presentations, with hands, flicker, turns and pauses"""
    file, truth = bench_video(50)
    with new_rig() as rig:
        rig.configure({"name": "film", "url": str(file)}, model=WEEVIL)
        elapsed, results = seconds(rig.once), rig.results()
    right = [label(result) for result in results] == [shown["label"] for shown in truth]
    row("results", f"{len(results)}; each the right one, in order: {right}; {elapsed:.0f} s")
    holes = sum(len(result["marks"]) for result in results)
    row("holes counted and drawn", f"{holes} and {sum(int(shown['total']) for shown in truth)}")


def folder() -> None:
    """photos a second of `scan` and of `ingest --once`, whole commands, as medians of 3"""
    for name, model, source, count in (
        ("tubers", WEEVIL, real("tubers"), 96),
        ("rendered 24 MP sections", WEEVIL, rendered("sections", 4, 24), 250),
        ("coffee leaves", LEAF, real("coffee-leaves/images"), 900),
    ):
        photos = [file.path for file in find_photos([source])]
        with new_rig() as rig:
            rig.configure(model=model)
            for index in range(count):  # each with bytes of its own, so that all are stored
                rig.save(f"p{index}.jpg", photos[index % len(photos)].read_bytes() + b"%d" % index)
            times = []
            for _ in range(3):
                shutil.rmtree(rig.store, ignore_errors=True)
                scan = seconds(lambda: run("scan", rig.incoming, "--model", model, "--jsonl"))  # noqa: B023
                times.append((scan, seconds(rig.once)))
            assert len(rig.results()) == count
        scan, ingest = count / np.median(times, axis=0)
        row(name, f"{scan:.1f} and {ingest:.1f}: {ingest / scan:.0%}")


def restart() -> None:
    """a start over 100,000 files that the spool lists as finished, and one new photo"""
    with new_rig() as rig:
        with Spool(rig.store / "spool") as spool:
            for index in range(100_000):
                name = f"rep{index // 2000}/p{index}.jpg"
                rig.save(name, b"if this were read, it would be an error")
                spool.seen.add("bench", name, stamp_of((rig.incoming / name).stat()))
        rig.save("new.jpg", leaf_photo())
        started, daemon = time.monotonic(), rig.start()
        wait_for(lambda: rig.events("result"))
        row("seconds to the new photo's result", f"{time.monotonic() - started:.1f}")
        before = sum(psutil.Process(daemon.pid).cpu_times()[:2])
        time.sleep(PATIENCE_S + 2)
        idle = (sum(psutil.Process(daemon.pid).cpu_times()[:2]) - before) / (PATIENCE_S + 2)
        row(
            "files read; share of a core while idle",
            f"{rig.metric('pockmark_photos_total'):.0f}; {idle:.0%}",
        )


def kills() -> None:
    """100 `kill -9` at random moments, two in three of the daemon and one of Triton"""
    with new_rig() as rig:
        names = kill_at_random(rig, leaf_photo(), 100, random.Random(1))
        stored = [result["source"] for result in rig.results() if result["status"] == "ok"]
        extra = len(rig.results()) - len(set(stored))
    row(f"of {len(names)} photos, lost and doubled", f"{len(set(names) - set(stored))} and {extra}")


def latency() -> None:
    """seconds from the hand's leaving to the stored result: 1080p, 15 fps, RTSP and Triton"""
    file, truth = bench_video(12)
    with (
        new_rig() as rig,
        Mediamtx(rig.folder) as mediamtx,
        serving([load_bundle(WEEVIL)], port=0) as triton,
    ):
        camera = mediamtx.publish(file, "bench")
        rig.configure(
            {"name": "camera", "url": mediamtx.url("rtsp", "bench")},
            model=WEEVIL,
            server=triton.address,
        )
        rig.start()
        wait_for(lambda: "camera: live" in rig.log())
        camera.play()
        camera.join()
        stored = {
            label(event): datetime.fromisoformat(event["time"]) for event in rig.events("result")
        }
    delays = [
        stored[shown["label"]].timestamp() - camera.passes[0] - float(shown["at_rest_s"])
        for shown in truth
    ]
    row(f"median and worst of {len(delays)}", f"{median(delays):.2f} and {max(delays):.2f}")


def soak() -> None:
    """four 1080p, 15 fps RTSP streams for 20 minutes, through Triton"""
    file, truth = bench_video(12)
    names = [f"camera{number}" for number in range(4)]
    with (
        new_rig() as rig,
        Mediamtx(rig.folder) as mediamtx,
        serving([load_bundle(WEEVIL)], port=0) as triton,
    ):
        cameras = [mediamtx.publish(file, name, loop=True) for name in names]
        rig.configure(
            *({"name": n, "url": mediamtx.url("rtsp", n)} for n in names),
            model=WEEVIL,
            server=triton.address,
        )
        daemon = psutil.Process(rig.start().pid)
        wait_for(lambda: all(f"{name}: live" in rig.log() for name in names))
        for camera in cameras:
            camera.play()
            time.sleep(1.3)
        began, memory = time.time(), []
        while time.time() - began < 60 * SOAK_MINUTES:
            time.sleep(2)
            memory.append(daemon.memory_info().rss / 1e6)
        ended, events = time.time(), rig.events("result")
        dropped, frames = (rig.metric(f"pockmark_frames{kind}_total") for kind in ("_dropped", ""))
    # Lag is measured against the publisher's clock, so that it includes every buffer on the way.
    shown = [
        (name, row_["label"], start + float(row_["at_rest_s"]))
        for name, camera in zip(names, cameras, strict=True)
        for start in camera.passes
        for row_ in truth
    ]
    stored = [
        (e["source"], label(e), datetime.fromisoformat(e["time"]).timestamp()) for e in events
    ]
    delays = [
        [at - rest for *which, at in stored if which == [name, text] and -1 < at - rest < 15]
        for name, text, rest in sorted(shown, key=lambda entry: entry[2])
        if rest < ended - 15
    ]
    row(
        "presentations; missed; doubled",
        f"{len(delays)}; {sum(not d for d in delays)}; {sum(len(d) > 1 for d in delays)}",
    )
    quarters = np.array_split([d[0] for d in delays if d], 4)
    row(
        "median seconds from rest to result, by quarter",
        "  ".join(f"{np.median(q):.2f}" for q in quarters),
    )
    row(
        "median resident MB, by quarter",
        "  ".join(f"{np.median(q):.0f}" for q in np.array_split(memory, 4)),
    )
    row("frames dropped", f"{dropped:.0f} of {frames:.0f}")
