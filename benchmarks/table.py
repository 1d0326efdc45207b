"""Each assay through each interface, beside its floor and its peers."""

import contextlib
import json
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import simplejpeg
import urllib3

from browsing import web
from common import LEAF, POCKMARK, RUNS, WEEVIL, peer, real, seconds
from deployed import running
from flights import CANOPY
from floors import Recorder
from learning import to_learn_from, trained
from pockmark import Scanner
from pockmark.inputs.files import find_photos
from pockmark.render import scene
from pockmark.render.dataset import plan_shots
from pockmark.render.field import Field
from pockmark.render.root import grow_root
from pockmark.schema.options import Options
from rig import Rig
from support import edited_bundle

INPUTS = RUNS / "bench/table"
COLUMNS = ("floor", "Python", "CLI", "gRPC", "gateway", "ingest", "web", "SAHI", "supervision")
_SEED, _SECONDS_A_CELL = 6000, 1.5


def _saved(name: str, make, megapixels: float | None = None) -> Path:
    """Larger sizes are enlarged, and given a sensor's grain."""
    if not (path := INPUTS / f"{name}-{megapixels}.jpg").exists():
        rgb = make()
        if megapixels:
            zoom = (megapixels * 1e6 / rgb.shape[0] / rgb.shape[1]) ** 0.5
            rgb = cv2.resize(
                rgb,
                None,
                fx=zoom,
                fy=zoom,
                interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC,
            )
            rgb = cv2.add(rgb, np.random.default_rng(0).integers(0, 5, rgb.shape, np.uint8))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(simplejpeg.encode_jpeg(rgb, 90, colorsubsampling="420"))
    return path


def riddled_tray(holes: int) -> Path:
    def make():
        with patch.object(scene, "grow_root", partial(grow_root, holes=holes // 12)):
            return scene.photograph_tray(np.random.default_rng(_SEED), count=30, megapixels=24).rgb

    return _saved(f"tray{holes}", make)


def _rows() -> list[tuple[str, str | Path, Path]]:
    def shot(kind: str):
        return next(plan_shots(kind, 1, seed=_SEED, megapixels=6)).take().rgb

    @cache
    def leaves():
        """The held-out real leaves that have lesions, from the fewest to the most."""
        files = find_photos([real("coffee-leaves/images/val")])
        counts = [len(result["marks"]) for result in Scanner(LEAF).scan_files(files)]
        return [files[at].path for at in np.argsort(counts) if counts[at]]

    def leaf():
        return simplejpeg.decode_jpeg(leaves()[len(leaves()) // 2].read_bytes())

    def many_leaves():
        return np.tile(
            simplejpeg.decode_jpeg(leaves()[-1].read_bytes(), min_width=1024), (16, 9, 1)
        )

    plots = trained("plot", to_learn_from("plots", 300, 201), "plot-score", 20)
    assays = [("holes", WEEVIL, partial(shot, "sections")), ("lesions", LEAF, leaf)]
    assays += [
        ("canopy", CANOPY, partial(shot, "canopy")),
        ("plot-score", plots, partial(shot, "plots")),
    ]
    rows = [
        (assay, model, _saved(assay, make, size))
        for assay, model, make in assays
        for size in (1, 12, 24, 100)
    ]
    field = _saved("field", lambda: Field(5, 3, seed=_SEED, mm_per_px=1.55).rgb)
    rows += [
        ("holes", WEEVIL, riddled_tray(5000)),
        ("lesions", _for_a_whole_scene(LEAF, 7000), _saved("leaves", many_leaves)),
        ("canopy", _for_a_whole_scene(CANOPY, 5620), field),
    ]
    order = [assay for assay, _, _ in assays]
    return sorted(rows, key=lambda own: order.index(own[0]))


def _for_a_whole_scene(model: str, size_px: int) -> Path:
    """Not every interface takes a scale, so this copy is told the scene's size instead."""

    def edit(manifest: dict) -> None:
        manifest["segmenter"], manifest["working_scale"]["organ_size_px"] = None, size_px

    folder = INPUTS / f"{model}-scene"
    return folder if folder.exists() else edited_bundle(folder, edit, model)


def _through_cli(model, folder: Path) -> float:
    """As the command itself reports it, which leaves out its start."""
    done = subprocess.run(
        [POCKMARK, "scan", folder, "--model", model, "--jsonl"],
        capture_output=True,
        text=True,
        check=True,
    )
    return float(re.search(r"in ([\d.]+) s", done.stderr)[1])


def _through_ingest(rig: Rig) -> float:
    """From the first photo's entering the spool to the last result's commit."""
    events = list(map(json.loads, rig.once().stderr.splitlines()))
    first = min(result["capture"]["received_at"] for result in rig.results())
    last = max(event["time"] for event in events if event["event"] == "result")
    return (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()


def _through_web(address: str, files: list[Path]) -> float:
    pool = urllib3.PoolManager(maxsize=3, headers={"x-pockmark": "1"})

    def upload(file: Path) -> None:
        reply = pool.request(
            "POST", f"{address}/api/photos?file={file.name}", body=file.read_bytes()
        )
        assert reply.json()["problem"] is None, reply.data

    with ThreadPoolExecutor(3) as threads:
        return seconds(lambda: list(threads.map(upload, files)))


def photos() -> None:
    """milliseconds a photo over a folder, with models loaded; then the times of the floor"""
    rows = _rows()
    print(f"| Assay | MP | Marks | {' | '.join(COLUMNS)} |\n{'|---' * (3 + len(COLUMNS))}|")
    models = dict.fromkeys(model for _, model, _ in rows)
    with running(*models, has_worker=False) as stack, contextlib.ExitStack() as held:
        pages = {
            m: held.enter_context(
                web(held.enter_context(tempfile.TemporaryDirectory()), "--model", m)
            )
            for m in models
        }
        places = {
            "Python": {},
            "gRPC": {"server": f"{stack.addresses['triton-cpu']}:8001"},
            "gateway": {"server": stack.gateway, "token": stack.admin, "ca": stack.ca},
        }
        for assay, model, photo in rows:
            recorder, data = Recorder(model), photo.read_bytes()
            result = recorder.engine(data, Options())
            assert result.status == "ok", (photo, result.error)
            count = int(np.clip(_SECONDS_A_CELL / recorder.floor_s(2), 4, 150))
            with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
                rig.configure(model=model)
                for number in range(count):  # each with bytes of its own, so that all are stored
                    rig.save(f"p{number}.jpg", data + b"%d" % number)
                took_s = {"floor": recorder.floor_s(count) * count}
                for name, place in places.items():
                    with Scanner(model, **place) as scanner:
                        scanner.scan(data)
                        took_s[name] = seconds(
                            lambda s=scanner, r=rig: list(s.scan_all(r.incoming))
                        )
                took_s["CLI"], took_s["ingest"] = (
                    _through_cli(model, rig.incoming),
                    _through_ingest(rig),
                )
                took_s["web"] = _through_web(pages[model], list(rig.incoming.iterdir()))
            if assay in ("holes", "canopy"):  # the others need masks, or a scorer
                for name, mode in (("SAHI", "fastest"), ("supervision", "supervision")):
                    took_s[name] = count * peer(mode, model, [photo] * (1 + count // 30))["seconds"]
            cells = [
                f"{1000 * took_s[name] / count:.0f}"
                + f" ({took_s[name] / took_s['floor']:.1f})" * (name != "floor")
                if name in took_s
                else ""
                for name in COLUMNS
            ]
            size = f"{result['width'] * result['height'] / 1e6:.0f}"
            print(
                f"| {assay} | {size} | {len(result['marks']):,} | {' | '.join(cells)} |", flush=True
            )
