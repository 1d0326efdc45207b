"""Decodes photos and cuts views with DALI. The graphs are the same on a GPU and on a CPU."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import simplejpeg
from nvidia.dali import Pipeline, fn, types

from pockmark.errors import ScanError
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import MASK_STRIDE, Array, Batch, Views
from pockmark.runtimes.decode import decode_upright, read_header, suits_gpu_decoder

Device = Literal["cpu", "gpu"]

# DALI has no operator for many crops of one image, and on a GPU it copies an image that is fed
# many times. So a graph has a fixed number of warps of one image, and trims those not asked for.
SLOTS = (1, 4, 16, 64)

_OUT_OF_MEMORY = ("out of memory", "can't allocate", "bad_alloc", "cudaerrormemoryallocation")


def decode_graph(device: Device) -> Any:
    jpeg = fn.external_source(name="jpeg", dtype=types.UINT8, ndim=1)
    # Orientation is in every view's matrix, so that no decoder's habits matter.
    return fn.decoders.image(
        jpeg,
        device="mixed" if device == "gpu" else "cpu",
        output_type=types.RGB,
        adjust_orientation=False,
    )


def upload_graph(device: Device) -> Any:
    rgb = fn.external_source(name="rgb", dtype=types.UINT8, layout="HWC")
    return rgb.gpu() if device == "gpu" else fn.copy(rgb)


def halve_graph(device: Device) -> Any:
    """At exactly half size, plain linear sampling averages each 2 x 2 block."""
    size = fn.external_source(name="size", dtype=types.FLOAT, ndim=1)
    whole = {"roi_start": [0.0, 0.0], "roi_end": size * 2}
    return fn.resize(_image(device), size=size, antialias=False, **whole)


def cut_graph(device: Device, size_wh: tuple[int, int], slots: int, masked: bool) -> Any:
    image, size = _image(device), size_wh[::-1]
    matrices = fn.external_source(name="matrices", dtype=types.FLOAT, ndim=3)
    count = fn.external_source(name="count", dtype=types.INT64, ndim=0)
    views = fn.stack(
        *(
            fn.warp_affine(image, matrix=matrices[slot], size=size, fill_value=0)
            for slot in range(slots)
        ),
        axis_name="F",
    )[:count]
    if not masked:
        return views
    keep = fn.external_source(name="keep", dtype=types.UINT8, layout="FHWC")
    keep = keep.gpu() if device == "gpu" else keep
    return views * fn.resize(keep, size=size, interp_type=types.INTERP_NN, antialias=False)


def _image(device: Device) -> Any:
    return fn.external_source(
        name="image", device=device, no_copy=True, dtype=types.UINT8, layout="HWC"
    )


def define(
    graph: Callable[..., Any], device: Device, *shape: Any, device_id: int | None
) -> Pipeline:
    pipeline = Pipeline(
        batch_size=1, num_threads=1, device_id=device_id, prefetch_queue_depth=1, exec_dynamic=True
    )
    with pipeline:
        pipeline.set_outputs(graph(device, *shape))
    return pipeline


class DaliDecoder:
    """Serves one thread at a time."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._pipelines: dict[tuple[Any, ...], Pipeline] = {}

    def __call__(self, data: bytes, likely_side_px: float) -> "DaliPixels":
        header = read_header(data)
        if suits_gpu_decoder(data, header):
            try:
                image = self.run(decode_graph, jpeg=[np.frombuffer(data, np.uint8)])
                return DaliPixels(self, image, *header.upright())
            except RuntimeError:
                pass  # the CPU's decoder reads it after all, or names its fault
        rgb = decode_upright(data)
        image = self.run(upload_graph, rgb=[rgb])
        return DaliPixels(self, image, (rgb.shape[1], rgb.shape[0]), np.eye(3))

    def warm_up(self, view_px: int, tile_px: int) -> None:
        """Builds the usual graphs now, and fails now if the device cannot run them."""
        jpeg = simplejpeg.encode_jpeg(np.zeros((256, 256, 3), np.uint8))
        image = self.run(decode_graph, jpeg=[np.frombuffer(jpeg, np.uint8)])
        pixels = DaliPixels(self, image, (256, 256), np.eye(3))
        for slots in SLOTS:
            matrices = np.tile(np.eye(3), (slots, 1, 1))
            keep = np.ones((slots, tile_px // MASK_STRIDE, tile_px // MASK_STRIDE), np.uint8)
            pixels.cut(Views(matrices[:16], (view_px, view_px), 2))
            pixels.cut(Views(matrices, (tile_px, tile_px), 1, keep))

    def run(self, graph: Callable[..., Any], *shape: Any, **inputs: Any) -> Any:
        """The graph's output, as a batch of one that stays on the device."""
        key = (graph, *shape)
        try:
            if key not in self._pipelines:
                device_id = 0 if self.device == "gpu" else None
                self._pipelines[key] = define(graph, self.device, *shape, device_id=device_id)
            return self._pipelines[key].run(**inputs)[0]
        except Exception as error:
            self._pipelines.pop(key, None)  # one that has failed cannot run again
            if any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
                raise ScanError(f"out of {self.device.upper()} memory") from error
            raise


class DaliPixels:
    def __init__(
        self, dali: DaliDecoder, image: Any, size_wh: tuple[int, int], to_stored: Array
    ) -> None:
        self.size_wh, self._to_stored = size_wh, to_stored
        self._dali, self._levels = dali, {1: image}

    def _level(self, shrink: int) -> Any:
        if shrink not in self._levels:
            finer = self._level(shrink // 2)
            size = np.ceil(np.array(finer.shape()[0][:2], np.float32) / 2)
            self._levels[shrink] = self._dali.run(halve_graph, image=finer, size=[size])
        return self._levels[shrink]

    def cut(self, views: Views) -> Batch:
        """Up to 64 views, as a DALI tensor, which speaks DLPack."""
        return self._warp(views, slice(None))[0]

    def read(self, views: Views) -> Array:
        starts = range(0, len(views.to_photo), SLOTS[-1])
        parts = [self._warp(views, slice(start, start + SLOTS[-1])) for start in starts]
        return np.concatenate([np.array(part.as_cpu()[0]) for part in parts])

    def reduced(self, shrink: int) -> Array:
        return np.array(self._level(shrink).as_cpu()[0])

    def _warp(self, views: Views, part: slice) -> Any:
        wanted = affine.zoom(1 / views.shrink) @ self._to_stored @ views.to_photo[part]
        slots = next(slots for slots in SLOTS if slots >= len(wanted))
        # DALI's coordinates are continuous, like ours. Spare slots sample one point.
        matrices = np.zeros((slots, 2, 3), np.float32)
        matrices[: len(wanted)] = wanted[:, :2]
        inputs = {"matrices": [matrices], "count": [np.array(len(wanted), np.int64)]}
        if views.keep is not None:
            inputs["keep"] = [np.ascontiguousarray(views.keep[part, :, :, None])]
        shape = (views.size_wh, slots, views.keep is not None)
        return self._dali.run(cut_graph, *shape, image=self._level(views.shrink), **inputs)
