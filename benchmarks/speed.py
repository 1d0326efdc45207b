"""Time and memory on a CPU."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from common import LEAF, POCKMARK, WEEVIL, peer, real, rendered, row, seconds
from pockmark import Scanner
from pockmark.evaluation.matching import match, precision_curves
from pockmark.inputs.bundle import load_bundle
from pockmark.inputs.files import find_photos
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork
from pockmark.runtimes.quantize import FOR_CPU, quantize
from pockmark.scanner.engine import cpu_engine
from pockmark.server.launch import serving
from pockmark.system.cores import usable_cores
from stages import stage_ms
from support import labels_in


def seconds_a_photo(scanner: Scanner, files: list) -> float:
    return seconds(lambda: list(scanner.scan_files(files))) / len(files)


def against_sahi() -> None:
    """seconds a photo on `tubers` (23 MP), from file to marks, with models loaded"""
    files, scanner = find_photos([real("tubers")]), Scanner(WEEVIL)
    paths = [file.path for file in files]
    tiles = np.mean([result["tiles"] for result in scanner.scan_files(files)])
    folder = median(seconds_a_photo(scanner, files) for _ in range(5))
    single = np.mean([seconds(partial(scanner.scan, path)) for path in paths])
    row(f"pockmark, the folder ({tiles:.0f} tiles a photo)", f"{folder:.3f}")
    row("pockmark, one photo at a time", f"{single:.3f}")
    for mode, what in (
        ("installed", "SAHI {} as installed"),
        ("fastest", "SAHI {} with our INT8 detector"),
        ("supervision", "supervision {} with our INT8 detector"),
    ):
        found = peer(mode, WEEVIL, paths)
        ratios = f"{found['seconds'] / folder:.1f} and {found['seconds'] / single:.1f} times ours"
        row(what.format(found["version"]), f"{found['seconds']:.3f}  {ratios}")

    # Without lines and near the working scale, since SAHI knows neither sections nor scale.
    labels = labels_in(rendered("whole", 60, 1.5))
    paths = [photo.path for photo in labels.photos]
    for name, results in (
        ("pockmark", list(scanner.scan_all(paths))),
        ("SAHI", peer("fastest", WEEVIL, paths)["results"]),
    ):
        pairs = zip(labels.photos, results, strict=True)
        matches = [match(photo, result["marks"], labels.classes) for photo, result in pairs]
        counts = [labels.marks_found[kind] for kind in labels.classes]
        score = np.mean([precision_curves(matches, *of)[0] for of in enumerate(counts)])
        row(f"mAP50 of counted marks on 60 rendered roots, {name}", f"{score:.3f}")


def through_triton() -> None:
    """photos a second, in-process and through Triton in turn, as medians of 5"""
    sets = [
        ("tubers", WEEVIL, find_photos([real("tubers")]) * 3),
        ("rendered 24 MP sections", WEEVIL, find_photos([rendered("sections", 4, 24)]) * 5),
        ("coffee leaves", LEAF, find_photos([real("coffee-leaves/images/val")]) * 4),
    ]
    with serving([load_bundle(WEEVIL), load_bundle(LEAF)], port=0) as server:
        for name, model, files in sets:
            both = Scanner(model), Scanner(model, server=server.address)
            same = list(both[0].scan_files(files)) == list(both[1].scan_files(files))
            times = [[seconds_a_photo(scanner, files) for scanner in both] for _ in range(5)]
            local, remote = 1 / np.median(times, axis=0)
            row(name, f"{local:.1f} and {remote:.1f}: {remote / local:.0%}; same results: {same}")


def start() -> None:
    """seconds from a new process, as medians of 5"""
    leaf = find_photos([real("coffee-leaves/images/val")])[0].path
    scan = ["scan", leaf, "--model", LEAF]

    def call(arguments: list, **options) -> None:
        subprocess.run([POCKMARK, *arguments], capture_output=True, check=True, **options)

    for name, arguments in (("--help", ["--help"]), ("one leaf", scan)):
        row(name, f"{median(seconds(partial(call, arguments)) for _ in range(5)):.2f}")
    with tempfile.TemporaryDirectory() as cache:
        row(
            "one leaf, the first time",
            f"{seconds(partial(call, scan, env={'POCKMARK_CACHE': cache})):.2f}",
        )


def memory() -> None:
    """resident MB of `pockmark scan` over 1,000 tuber photos"""
    files = find_photos([real("tubers")])
    with tempfile.TemporaryDirectory() as folder:
        for index in range(1000):
            Path(folder, f"{index}.jpg").symlink_to(files[index % len(files)].path)
        command = [POCKMARK, "scan", folder, "--model", WEEVIL, "--jsonl"]
        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as scan:
            resident = []
            for _ in range(995):
                scan.stdout.readline()
                resident.append(scan.memory_info().rss / 1e6)
            status = Path(f"/proc/{scan.pid}/status").read_text()
            scan.communicate()
    row(
        "highest after each of the first and the last 200 photos",
        f"{max(resident[:200]):.0f} and {max(resident[-200:]):.0f}",
    )
    row("peak", f"{int(status.partition('VmHWM:')[2].split()[0]) * 1024 / 1e6:.0f}")


def runtimes() -> None:
    """milliseconds an image with every core busy: OpenVINO FP32, INT8; ONNX Runtime FP32, INT8"""
    import onnxruntime

    def onnx_runtime(network: bytes):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session, pool = (
            onnxruntime.InferenceSession(network, options),
            ThreadPoolExecutor(usable_cores()),
        )
        return lambda images: list(
            pool.map(lambda one: session.run(None, {"images": one[None]}), images)
        )

    for bundle in map(load_bundle, (WEEVIL, LEAF)):
        for role in bundle.roles:
            side, forms = (
                bundle.spec(role).side_px,
                (bundle.onnx(role), quantize(bundle.onnx(role), FOR_CPU)),
            )
            images = np.random.default_rng(0).integers(0, 255, (64, side, side, 3), np.uint8)
            networks = [load(form) for load in (OpenVinoNetwork, onnx_runtime) for form in forms]
            times = [
                min(seconds(partial(network, images)) for _ in range(3)) for network in networks
            ]
            row(f"{bundle.manifest.name} {role}", "  ".join(f"{1000 * t / 64:5.2f}" for t in times))


def stages() -> None:
    """milliseconds a photo, one photo at a time, on `tubers`, rendered 24 MP sections and trays"""
    bundle = load_bundle(WEEVIL)
    engine, columns = cpu_engine(bundle), []
    for folder in (real("tubers"), rendered("sections", 4, 24), rendered("tray", 4, 24)):
        photos = [file.path.read_bytes() for file in find_photos([folder])]
        stage_ms(engine, bundle.manifest, photos[:2])
        columns.append(stage_ms(engine, bundle.manifest, photos))
    for name in columns[0]:
        row(name, "  ".join(f"{column[name]:6.2f}" for column in columns))
