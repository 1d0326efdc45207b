"""The steps of `make gpu-check`. Each yields its findings, and raises if they are wrong."""

import io
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import find_spec

import numpy as np
from PIL import Image

from common import LEAF, WEEVIL, NotRun, seconds
from pockmark.errors import ServerError, UsageError
from pockmark.gpu.agreement import MEAN_PIXEL_TOLERANCE, result_faults
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline import boxes
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import plan_tiles, tile_views
from pockmark.render.dataset import encode, plan_shots
from pockmark.render.leaf import photograph_leaf
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.local import LocalEngine, Observer
from pockmark.scanner.engine import Engine, cpu_engine
from pockmark.schema.limits import MAX_BATCH
from pockmark.schema.options import Options
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map
from stages import stage_ms


class Disagrees(Exception):
    pass


def need(*modules: str) -> None:
    for module in modules:
        if find_spec(module.partition(".")[0]) is None or find_spec(module) is None:
            raise NotRun(f"{module} is not installed")


class Check:
    def __init__(self, *, rehearse: bool) -> None:
        self.rehearse = rehearse
        self.megapixels, self.timing_s = (2, 0.5) if rehearse else (24, 10)
        self.bundles = {name: load_bundle(name) for name in (WEEVIL, LEAF)}
        self.rates: dict[str, float] = {}

    @cached_property
    def photos(self) -> dict[str, list[bytes]]:
        count = 1 if self.rehearse else 4
        shots = list(plan_shots("sections", count, seed=5001, megapixels=self.megapixels))
        if not self.rehearse:
            shots += plan_shots("tray", count, seed=5001, megapixels=self.megapixels)
        roots = ordered_map(lambda shot: encode(shot.take()), shots, usable_cores())
        return {WEEVIL: list(roots), LEAF: [encode(photograph_leaf(seed)) for seed in range(count)]}

    @cached_property
    def references(self) -> dict[str, list]:
        engines = {name: self._reference(bundle) for name, bundle in self.bundles.items()}
        return {name: _scan(engines[name], photos) for name, photos in self.photos.items()}

    def _reference(self, bundle) -> Engine:
        """PyTorch on the CPU stands in where OpenVINO is absent. The tests hold the two equal."""
        if find_spec("openvino"):
            return cpu_engine(bundle, reference=True)
        import torch

        from pockmark.pipeline.interfaces import Networks
        from pockmark.runtimes.torch_network import TorchNetwork

        def network(role):
            shape = bundle.manifest.input_shape(role)
            return TorchNetwork(bundle.onnx(role), shape, torch.device("cpu"))

        networks = Networks({role: network(role) for role in bundle.roles})
        return LocalEngine(bundle.info, Observer(bundle.manifest, open_photo, networks), 2)

    @cached_property
    def torch_engines(self) -> dict:
        need("torch", "torchvision", "onnx2torch")
        import torch

        from pockmark.runtimes.torch_runtime import TorchEngine, require_gpu

        self.device = torch.device("cpu") if self.rehearse else _or_not_run(require_gpu)
        return {
            n: TorchEngine(b, self.device, half=not self.rehearse) for n, b in self.bundles.items()
        }

    def pytorch(self) -> Iterator[str]:
        engines = self.torch_engines
        import torch

        on_gpu = self.device.type == "cuda"
        where = torch.cuda.get_device_name() if on_gpu else "the CPU"
        yield f"torch {torch.__version__} on {where}"
        yield from self._agreement(engines)
        wait = torch.cuda.synchronize if on_gpu else lambda: None
        times = stage_ms(engines[WEEVIL], self.bundles[WEEVIL].manifest, self.photos[WEEVIL], wait)
        yield "ms a photo: " + ", ".join(f"{name} {ms:.1f}" for name, ms in times.items())
        yield self._throughput("PyTorch", engines[WEEVIL])

    def sahi_method(self) -> Iterator[str]:
        """Decoded on the CPU, then whole-frame slices that overlap by a fifth, in batches."""
        detector = self.torch_engines[WEEVIL].observer.networks["detector"]
        confidence = self.bundles[WEEVIL].manifest.confidence
        import torch

        def scan(photo: bytes) -> int:
            frame = torch.from_numpy(np.array(Image.open(io.BytesIO(photo)))).to(self.device)
            rows, columns = ([*range(0, side - 384, 308), side - 384] for side in frame.shape[:2])
            corners, found = list(itertools.product(columns, rows)), []
            for start in range(0, len(corners), MAX_BATCH):
                batch = corners[start : start + MAX_BATCH]
                slices = torch.stack([frame[y : y + 384, x : x + 384] for x, y in batch])
                for (x, y), rows in zip(batch, detector(slices)["detections"], strict=True):
                    found.append(rows[rows[:, 4] >= confidence, :5] + [x, y, x, y, 0])
            marks = np.vstack(found)
            return len(boxes.suppress(marks[:, :4], marks[:, 4], 0.5))

        self.rates["SAHI"] = self._rate(scan, self.torch_engines[WEEVIL].concurrency)
        yield f"{self.rates['SAHI']:.1f} photos a second, with our detector and as many threads"
        if "PyTorch" in self.rates:
            yield f"the PyTorch path is {self.rates['PyTorch'] / self.rates['SAHI']:.1f} times that"

    def dali(self) -> Iterator[str]:
        need("nvidia.dali")
        from pockmark.gpu.tensorrt import has_driver
        from pockmark.runtimes.dali_pixels import DaliDecoder

        if not self.rehearse and not has_driver():
            raise NotRun("there is no NVIDIA GPU")
        decoder, photo = DaliDecoder("cpu" if self.rehearse else "gpu"), self.photos[WEEVIL][0]
        decoder.warm_up(256, 384)
        reference = open_photo(photo)
        frame = [Shape.of_box(np.array([0, 0, *reference.size_wh]) * 0.7)]
        tiles = plan_tiles(frame, tile_px=384, overlap_px=48)[:MAX_BATCH]
        views, pixels = tile_views(tiles, frame, scale=0.7, tile_px=384), decoder(photo, 0)
        for shrink in (1, 2):
            got, expected = (of.read(replace(views, shrink=shrink)) for of in (pixels, reference))
            error = abs(got.astype(np.int16) - expected).mean(axis=(1, 2, 3)).max()
            if error >= MEAN_PIXEL_TOLERANCE:
                raise Disagrees(f"a tile's pixels are off by {error:.2f} on average")
            yield f"at 1/{shrink} size, the worst tile is off by {error:.2f} levels on average"
        decode_s, cut_s = seconds(partial(decoder, photo, 0)), seconds(partial(pixels.cut, views))
        yield f"ms: decode {1000 * decode_s:.1f}, cut {len(tiles)} tiles {1000 * cut_s:.1f}"

    @cached_property
    def target(self):
        need("openvino", "tritonclient")
        from pockmark.gpu.tensorrt import Gpu
        from pockmark.server.repository import Target, gpu_target

        if self.rehearse:
            return Target(dali_device="cpu")
        return gpu_target(list(self.bundles.values()), "fp16", _or_not_run(Gpu))

    def tensorrt(self) -> Iterator[str]:
        if self.rehearse:
            raise NotRun("an engine runs only on a GPU")
        built = len(self.target.plans)
        yield f"the FP16 engines of {built} bundles agree at batches 1, 7 and {MAX_BATCH}"

    def triton(self) -> Iterator[str]:
        need("nvidia.dali", "tritonclient")
        from pockmark.scanner.client import RemoteEngine
        from pockmark.server.install import find_triton
        from pockmark.server.launch import serving

        _or_not_run(partial(find_triton, tensorrt=not self.rehearse))
        with serving(list(self.bundles.values()), target=self.target, port=0) as server:
            engines = {name: RemoteEngine(server.address, name, 60) for name in self.bundles}
            # A rehearsal's networks are the CPU's INT8, whose counts may differ a little more.
            yield from self._agreement(engines, tolerance=0.05 if self.rehearse else 0.01)
            yield self._throughput("Triton", engines[WEEVIL])
        if "SAHI" in self.rates:
            yield f"{self.rates['Triton'] / self.rates['SAHI']:.1f} times SAHI's method"

    def _agreement(self, engines: dict[str, Engine], tolerance: float = 0.01) -> Iterator[str]:
        for name, photos in self.photos.items():
            cut_off, *results = _scan(engines[name], [photos[0][:20_000], *photos])
            if cut_off.status != "error":
                raise Disagrees("a cut-off JPEG was not refused")
            for got, reference in zip(results, self.references[name], strict=True):
                for fault in result_faults(got, reference, self.bundles[name].manifest.confidence):
                    raise Disagrees(f"{name}: {fault}")
            ours, theirs = (
                sum(len(r.marks) for r in of) for of in (results, self.references[name])
            )
            slack = 2 * self.rehearse  # it has few marks
            if not theirs or abs(ours - theirs) > max(tolerance * theirs, slack):
                raise Disagrees(f"{name} counts {ours} marks, and the reference {theirs}")
            yield f"{name}: {ours} marks on {len(photos)} photos; the reference has {theirs}"

    def _throughput(self, name: str, engine: Engine) -> str:
        self.rates[name] = self._rate(lambda photo: engine(photo, Options()), engine.concurrency)
        return (
            f"{self.rates[name]:.1f} rendered {self.megapixels} MP photos a second, JPEG to result"
        )

    def _rate(self, scan: Callable[[bytes], object], concurrency: int) -> float:
        started = time.perf_counter()
        supply = itertools.cycle(self.photos[WEEVIL])
        photos = itertools.takewhile(
            lambda _: time.perf_counter() - started < self.timing_s, supply
        )
        done = ordered_map(scan, photos, 1 if self.rehearse else concurrency)
        return sum(1 for _ in done) / (time.perf_counter() - started)


def _scan(engine: Engine, photos: list[bytes]) -> list:
    return list(ordered_map(lambda photo: engine(photo, Options()), photos, engine.concurrency))


def _or_not_run(find: Callable):
    try:
        return find()
    except (UsageError, ServerError) as error:
        raise NotRun(str(error)) from error
