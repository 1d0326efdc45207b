"""Each stated limit, from just within and from just beyond, under a cap on memory and time."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import psutil
import simplejpeg

from common import LEAF, POCKMARK, WEEVIL, row
from flights import CANOPY
from pockmark.inputs.bundle import load_bundle
from pockmark.render.field import to_lon_lat
from pockmark.schema.limits import MAX_TILES
from stores import put, root_of
from support import ROOT, edited_bundle, leaf_photo, root_photo, root_scene, unlimited

CAP_MB, CAP_S = 3000, 120


def _capped(arguments: list) -> str:
    with tempfile.TemporaryFile("w+") as said:
        began, peak_mb = time.monotonic(), 0
        process = psutil.Popen(
            [POCKMARK, *map(str, arguments)], stdout=said, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
            if peak_mb > CAP_MB or time.monotonic() - began > CAP_S:
                process.kill()
                return "OVER THE CAP"
            time.sleep(0.01)
        said.seek(max(0, said.tell() - 5000))
        text = said.read()
    verdict = "TRACEBACK" if "Traceback" in text else f"FAILED: {text[-200:]}"
    if process.returncode == 0 or any(
        words in text for words in ("limit", "needs 1 to", "at most")
    ):
        verdict = "refused" if process.returncode else "taken"
    return f"{verdict} in {time.monotonic() - began:.1f} s and {peak_mb:.0f} MB"


def _cases(folder: Path) -> dict[str, Callable[[int], list]]:
    """Each makes a command that is within its limit for 0, and beyond it for 1."""

    def file(name: str, content: bytes | str) -> Path:
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    def megapixels(over: int) -> list:
        rgb = cv2.resize(root_scene().rgb, (20_000, 12_500 + over))
        return ["scan", file("p.jpg", simplejpeg.encode_jpeg(rgb, 70)), "--model", WEEVIL]

    def tiles(over: int) -> list:
        photo, manifest = file("p.jpg", root_photo()), load_bundle(WEEVIL).manifest
        most_px = MAX_TILES * (manifest.tile_px - manifest.overlap_px) ** 2
        zoom = (most_px * (0.9 + 0.2 * over) / root_scene().organs[0].area) ** 0.5
        return [
            "scan",
            photo,
            "--model",
            folder / "any",
            "--mm-per-px",
            zoom * manifest.working_scale.mm_per_px,
            "--confidence",
            0.99,
        ]

    def sheet(over: int) -> list:
        rows = "".join(f"p{n},{'G' * 85}{n % 900}\n" for n in range(1_000_000))
        text = f"plot,genotype\n{rows}".ljust(100_000_000 + over)
        return [
            "export",
            folder / "store",
            "--format",
            "jsonl",
            "--samples",
            file("s.csv", text.replace("   ", "  \n")),
        ]

    def sidecar(over: int) -> list:
        record = "1\n00:00:01,000 --> 00:00:02,000\n"
        record += "{}[latitude: 0.5251] [longitude: 32.6154] </font>\n\n"
        text = record.format("[iso: 100] [shutter: 1/640.0] " * 7) * 680_000
        return ["track", file("a.srt", text.ljust(200_000_000 + over, "\n"))]

    def plots(over: int) -> list:
        corners = np.mgrid[:250, :201].reshape(2, -1).T[: 50_000 + over, None] + [
            [0, 0],
            [1, 0],
            [1, 1],
            [0, 1],
            [0, 0],
        ]
        rings = to_lon_lat(corners.reshape(-1, 2) / 2).reshape(-1, 1, 5, 2).tolist()
        features = [
            {"id": n, "geometry": {"type": "Polygon", "coordinates": ring}}
            for n, ring in enumerate(rings)
        ]
        return [
            "map",
            folder / "flight",
            "--plots",
            file("p.json", json.dumps({"features": features})),
        ]

    def control_points(over: int) -> list:
        longitude, latitude = to_lon_lat(np.array([[0.75, 0.9]]))[0]
        rows = f"DJI_0,200,150,{latitude},{longitude}\n" * (1000 + over)
        return [
            "map",
            folder / "flight",
            "--control-points",
            file("c.csv", f"photo,x,y,lat,lon\n{rows}"),
        ]

    def sources(over: int) -> list:
        for number in range(65):
            (folder / f"in{number}").mkdir(exist_ok=True)
        listed = [{"name": f"s{n}", "folder": f"in{n}"} for n in range(64 + over)]
        return [
            "ingest",
            file("r.yaml", json.dumps({"model": CANOPY, "store": "s", "sources": listed})),
            "--once",
        ]

    def settings(over: int) -> list:
        return [
            "ingest",
            file("r.yaml", sources(0)[1].read_text().ljust(1_000_000 + over)),
            "--once",
        ]

    return {
        "250 megapixels": megapixels,
        "300 MB of photo": lambda over: [
            "scan",
            file("p.jpg", leaf_photo().ljust(300_000_000 + over, b"\0")),
            "--model",
            LEAF,
        ],
        "5,000 tiles": tiles,
        "100 MB of sheet": sheet,
        "200 MB of sidecar": sidecar,
        "50,000 plots": plots,
        "1,000 control points": control_points,
        "64 sources": sources,
        "1 MB of settings": settings,
    }


def from_both_sides() -> None:
    """just within each limit, then just beyond it, as commands capped at 3 GB and 2 minutes"""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        edited_bundle(folder / "any", unlimited)
        put(folder / "store", root_of("p1", 1, 2, 3))
        shutil.copytree(ROOT / "tests/formats/3/store", folder / "flight")
        for limit, command in _cases(folder).items():
            row(limit, "; ".join(_capped(command(over)) for over in (0, 1)))
