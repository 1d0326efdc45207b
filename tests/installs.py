"""Installs pockmark as a user would, outside the checkout, and runs each install's main job.

installs.py [NAME...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import urllib3

from support import ROOT, free_port

UV = ROOT / ".venv-uv/bin/uv"
NUMPY_1, NUMPY_2 = "numpy==1.26.*", "numpy>=2"


class Install:
    def __init__(self, folder, requirement, numpy, *, with_pip):
        self.folder, self.bin = folder, folder / "env/bin"
        self.variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        self.variables["POCKMARK_CACHE"] = str(folder / "cache")
        subprocess.run(
            [sys.executable, "-m", "venv", *["--without-pip"] * (not with_pip), folder / "env"],
            check=True,
        )
        installer = (
            [self.bin / "pip", "install"]
            if with_pip
            else [UV, "pip", "install", "--no-config", "-p", self.bin / "python"]
        )
        subprocess.run([*installer, "--quiet", requirement, numpy], check=True, cwd=folder)

    def __call__(self, words, status=0):
        done = subprocess.run(
            [self.bin / "pockmark", *words.split()],
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == status, (words, done.stderr)
        return done.stdout + done.stderr * bool(status)

    def while_running(self, words, job):
        with subprocess.Popen(
            [self.bin / "pockmark", *words.split()],
            cwd=self.folder,
            env=self.variables,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert "Ready" in (said := process.stderr.readline()), said + process.stderr.read()
                job()
            finally:
                process.terminate()

    def scans(self, options=""):
        result = json.loads(self(f"scan roots --model weevil-synthetic --jsonl {options}"))
        assert result["status"] == "ok"
        assert len(result["marks"]) > 0

    @property
    def megabytes(self):
        return sum(path.lstat().st_size for path in (self.folder / "env").rglob("*")) / 1e6


def plain(pockmark):
    pockmark.scans("--store store")
    assert not list(pockmark.folder.glob("env/lib/*/site-packages/torch"))
    for words, extra in (
        ("serve --model leaf-spot", "server"),
        ("web store", "web"),
        ("rank store", "web"),
        ("map store", "drone"),
        ("site tokens", "service"),
        ("train roots --assay holes --out m", "train"),
        ("scan roots --model leaf-spot --device cuda", "cuda"),
    ):
        assert f'pip install ".[{extra}]"' in pockmark(words, status=2)


def server(pockmark):
    port = free_port()
    pockmark.while_running(
        f"serve --model weevil-synthetic --port {port}",
        lambda: pockmark.scans(f"--server 127.0.0.1:{port}"),
    )


def web(pockmark):
    port = free_port()

    def browse():
        for path in ("/", "/photos", "/review", "/map", "/trial", "/leaflet/leaflet.js"):
            assert (
                urllib3.request("GET", f"http://127.0.0.1:{port}{path}", timeout=60).status == 200
            )

    pockmark.scans("--store store")
    pockmark.while_running(f"web store --port {port}", browse)


def drone(pockmark):
    pockmark("render flight --kind flight --count 1 --megapixels 1")
    given = "--plots flight/plots.geojson --control-points flight/control-points.csv"
    plots = pockmark(f"map store --add flight/card --model canopy-synthetic {given} --jsonl")
    assert [json.loads(line)["status"] for line in plots.splitlines()] == ["complete"] * 3


def service(pockmark):
    assert pockmark("site init lab.example --model leaf-spot").startswith("pm_")
    pockmark("create store")
    port = free_port()

    def scrape():
        assert (
            b"free_bytes"
            in urllib3.request("GET", f"http://127.0.0.1:{port}/metrics", timeout=60).data
        )

    pockmark.while_running(f"receive store --port {port}", scrape)


def train(pockmark):
    pockmark("render more --kind whole --count 12 --megapixels 1")
    pockmark(
        "train more --assay holes --out own --from weevil-synthetic "
        "--segmenter-minutes 0 --minutes 0.1"
    )
    assert "map50" in pockmark("evaluate more --model own --out report --jsonl")


def cuda(pockmark):
    """Without a GPU, the most that can be shown is that it loads and says so."""
    has_gpu = "ok     scan on a GPU" in pockmark("doctor")
    said = pockmark("scan roots --model weevil-synthetic --device cuda", status=0 if has_gpu else 2)
    assert has_gpu or ("GPU" in said and "pip install" not in said), said


JOBS = {job.__name__: job for job in (plain, server, web, drone, service, train, cuda)}


def main(names):
    with tempfile.TemporaryDirectory() as built:
        subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", built, ROOT], check=True)
        wheel, git = next(Path(built).glob("*.whl")).as_uri(), f"git+file://localhost{ROOT}"
        for name in names or JOBS:
            extra = f"[{name}]" * (name != "plain")
            for source, numpy in (
                (wheel, NUMPY_1),
                (git, NUMPY_1 if name == "server" else NUMPY_2),
            ):
                with tempfile.TemporaryDirectory() as folder:
                    # pip is what the README uses. For the rest, uv is the same and much quicker.
                    began, with_pip = time.monotonic(), (name, source) == ("plain", git)
                    pockmark = Install(
                        Path(folder), f"pockmark{extra} @ {source}", numpy, with_pip=with_pip
                    )
                    pockmark("render roots --kind whole --count 1 --megapixels 2")
                    JOBS[name](pockmark)
                    how = ", ".join(
                        ["git" if source == git else "wheel", numpy, "pip" if with_pip else "uv"]
                    )
                    print(
                        f"{name:8} {how:28} {pockmark.megabytes:5.0f} MB "
                        f"{time.monotonic() - began:4.0f} s",
                        flush=True,
                    )


if __name__ == "__main__":
    main(sys.argv[1:])
