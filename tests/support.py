"""Photos and helpers that the tests share."""

import io
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pockmark.assays import assay_named
from pockmark.cli import main
from pockmark.inputs.bundle import SHIPPED
from pockmark.labels.read import Reading, read_labels
from pockmark.render.dataset import encode
from pockmark.render.leaf import photograph_leaf
from pockmark.render.root import grow_root
from pockmark.render.scene import photograph_root, photograph_tray
from pockmark.schema.manifest import PLAIN_LIMITS

LEAF, WEEVIL = "leaf-spot", "weevil-synthetic"
ROOT = Path(__file__).parents[1]
POCKMARK = [sys.executable, "-m", "pockmark"]

# How a camera would have stored an upright picture, for each EXIF orientation.
_STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(*modules):
    for module in modules:
        if find_spec(module.partition(".")[0]) is None or find_spec(module) is None:
            missing(f"{module}, which `make setup` installs")


@cache
def root(seed=1, *, lined=False, holes=120):
    return grow_root(np.random.default_rng([900, seed]), lined=lined, holes=holes)


@cache
def root_scene(seed=1, *, holes=120, megapixels=2.5):
    return photograph_root(root(seed, holes=holes), megapixels=megapixels)


def root_photo(seed=1, **options):
    return encode(root_scene(seed, **options))


@cache
def leaf_photo(seed=1, spots=6):
    return encode(photograph_leaf(seed, spots))


@cache
def empty_photo(seed=0):
    return encode(photograph_tray(np.random.default_rng([901, seed]), count=0, megapixels=1))


def saved(rgb, format="JPEG", orientation=1, **options):
    image, exif, file = Image.fromarray(rgb), Image.Exif(), io.BytesIO()
    if orientation > 1:
        image = image.transpose(_STORED_AS[orientation])
    exif[0x0112] = orientation
    quality = {"quality": 95} if format != "TIFF" else {}
    image.save(file, format, exif=exif.tobytes(), **(quality | options))
    return file.getvalue()


def labels_in(folder, assay="holes", **reading):
    return read_labels([folder], Reading(assay_named(assay), **reading))


def total(result):
    assert result["status"] == "ok", (result["status"], result["error"])
    return sum(result["counts"].values())


def edited_bundle(folder, edit, start=WEEVIL):
    shutil.copytree(SHIPPED / start, folder)
    manifest = json.loads((folder / "manifest.json").read_text()) | {"name": folder.name}
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def unlimited(manifest):
    manifest["working_scale"]["max_enlargement"] = manifest["max_blur_px"] = 1000
    manifest["max_faults"] = dict.fromkeys(PLAIN_LIMITS, 1000)


def in_fp32(manifest):
    manifest["segmenter"]["cpu_precision"] = manifest["detector"]["cpu_precision"] = "fp32"


def run(*arguments, **options):
    command = [*POCKMARK, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def call(*arguments):
    """Like `run`, in this process, which spares importing torch each time."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    handler, log = logging.StreamHandler(err), logging.getLogger("pockmark")
    log.addHandler(handler)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            status = main(list(map(str, arguments)))
    finally:
        log.removeHandler(handler)
    return subprocess.CompletedProcess(
        arguments, status, out.buffer.getvalue().decode(), err.getvalue()
    )


def succeed(*arguments):
    done = call(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_one_line(done, words, status=2):
    assert (done.returncode, done.stdout) == (status, "")
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert words in done.stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def program(name, source):
    """On the PATH, in `.venv-programs`, or where Debian keeps it."""
    folders = [os.environ["PATH"], Path(sys.executable).parent, ROOT / ".venv-programs/bin"]
    folders += ["/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(source)
