"""Turns one photo's bytes into its result. `client.py` does the same through Triton."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeAlias

from pockmark.access import Credentials
from pockmark.bundle import Bundle, load_bundle
from pockmark.cores import usable_cores
from pockmark.errors import PhotoError, ScanError, UsageError
from pockmark.extras import require
from pockmark.limits import MAX_VIEWS
from pockmark.manifest import Manifest
from pockmark.options import Options
from pockmark.parallel import Budget
from pockmark.pipeline.interfaces import Pixels
from pockmark.pipeline.measure import conclude
from pockmark.pipeline.observe import Networks, Observation, Refusal, Seen, likely_side_px, observe
from pockmark.pipeline.plot import PlotView, Scored, score_plot
from pockmark.result import ModelInfo, Result
from pockmark.runtimes.decode import decoding_memory, open_photo
from pockmark.runtimes.video_views import is_video, video_views

Decoder: TypeAlias = Callable[[bytes, float], Pixels]
# An encoded photo. A plot may have several, or a video.
Shot: TypeAlias = bytes | Sequence[bytes]


class Engine(Protocol):
    """A fault of the photo is an `error` result. Any other failure raises."""

    info: ModelInfo
    concurrency: int  # how many photos at once keep it busy

    def __call__(self, data: Shot, options: Options) -> Result: ...

    def close(self) -> None: ...


class Observer:
    """Decodes photos and runs the steps that need pixels, on whichever device it is given."""

    def __init__(
        self, manifest: Manifest, decoder: Decoder, networks: Networks, memory_bytes: float = 550e6
    ) -> None:
        self._manifest, self.decoder, self.networks = manifest, decoder, networks
        self._memory = Budget(memory_bytes)

    def __call__(self, data: Shot, options: Options) -> Seen:
        views = [data] if isinstance(data, bytes) else data
        is_plot = self._manifest.assay == "plot-score"
        if not views or (len(views) > 1 and not is_plot):
            raise UsageError(f"this model takes one photo a request, and got {len(views)}")
        try:
            if is_plot:
                return self._score(views, options)
            seen = self._look(views[0], options)
            assert not isinstance(seen, PlotView)
            return seen
        except PhotoError as error:
            return Refusal("error", str(error))
        except MemoryError as error:
            raise ScanError("out of memory") from error

    def _look(self, data: bytes, options: Options) -> Observation | PlotView | Refusal:
        try:
            with self._memory.hold(decoding_memory(data)):
                side_px = likely_side_px(self._manifest)
                return observe(self.decoder(data, side_px), self.networks, self._manifest, options)
        except PhotoError as error:
            return Refusal("error", str(error))

    def _score(self, given: Sequence[bytes], options: Options) -> Scored | Refusal:
        """Every photo must be good, but a video needs only some good frames."""
        if len(given) > MAX_VIEWS:
            raise PhotoError(f"a plot has {len(given)} views, over the limit of {MAX_VIEWS}")
        views: list[PlotView] = []
        for number, data in enumerate(given, 1):
            looks = [
                self._look(d, options) for d in (video_views(data) if is_video(data) else [data])
            ]
            views += [look for look in looks if isinstance(look, PlotView)]
            refusals = [look for look in looks if isinstance(look, Refusal)]
            if len(refusals) == len(looks):
                worst = min(refusals, key=lambda refusal: refusal.status == "no_organ")
                cause = worst.reason or "no root found"
                return replace(worst, reason=f"view {number}: {cause}") if given[1:] else worst
        return score_plot(views[:: math.ceil(len(views) / MAX_VIEWS)], self.networks["scorer"])


class LocalEngine:
    def __init__(self, info: ModelInfo, observer: Observer, concurrency: int) -> None:
        self.info, self.concurrency, self.observer = info, concurrency, observer

    def __call__(self, data: Shot, options: Options) -> Result:
        return conclude(self.observer(data, options), self.info)

    def close(self) -> None:
        """Nothing outlives a local scan."""


def cpu_engine(bundle: Bundle, *, reference: bool = False) -> LocalEngine:
    """With `reference`, at FP32: what every other precision and device is checked against."""
    from pockmark.runtimes.openvino_runtime import load_networks

    networks = load_networks(bundle, reference=reference)
    # One more photo than cores, so that a core has work while its photo waits for a network.
    return LocalEngine(
        bundle.info, Observer(bundle.manifest, open_photo, networks), usable_cores() + 1
    )


def open_engine(
    model: str | os.PathLike[str],
    server: str | None = None,
    device: str | None = None,
    *,
    timeout_s: float = 300,
    retry_for_s: float = 15,
    credentials: Credentials = Credentials(),  # noqa: B008
) -> Engine:
    """A server's restart fails the requests in flight, so they are retried for a while."""
    if server is not None:
        if device is not None:
            raise UsageError("give a server or a device, not both: a server chooses its own")
        from pockmark.client import RemoteEngine

        return RemoteEngine(server, model, timeout_s, retry_for_s, credentials)
    bundle = load_bundle(model)
    if device in (None, "cpu"):
        return cpu_engine(bundle)
    if device == "cuda":
        require("cuda", "scanning on a GPU", "torch", "torchvision", "onnx2torch")
        from pockmark.runtimes.torch_runtime import cuda_engine

        return cuda_engine(bundle)
    raise UsageError(f"unknown device {device!r}: choose cpu or cuda")
