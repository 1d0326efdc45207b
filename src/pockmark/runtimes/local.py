"""Runs the pipeline in this process, with any device's decoder and networks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from pockmark.assays.conclude import conclude
from pockmark.errors import PhotoError, ScanError, UsageError
from pockmark.pipeline.interfaces import Networks, Pixels
from pockmark.pipeline.observe import Observation, Refusal, Seen, likely_side_px, observe
from pockmark.pipeline.plot import PlotView, Scored, score_plot
from pockmark.runtimes.decode import decoding_memory
from pockmark.runtimes.video_views import is_video, video_views
from pockmark.schema.limits import MAX_VIEWS
from pockmark.schema.manifest import Manifest
from pockmark.schema.options import Options
from pockmark.schema.result import ModelInfo, Result
from pockmark.system.parallel import Budget

Decoder: TypeAlias = Callable[[bytes, float], Pixels]
# An encoded photo. A plot may have several, or a video.
Shot: TypeAlias = bytes | Sequence[bytes]


class Observer:
    """Decodes photos and runs the steps that need pixels, on whichever device it is given."""

    def __init__(
        self, manifest: Manifest, decoder: Decoder, networks: Networks, memory_bytes: float = 550e6
    ) -> None:
        self._manifest, self.decoder, self.networks = manifest, decoder, networks
        self._memory = Budget(memory_bytes)

    def __call__(self, data: Shot, options: Options) -> Seen:
        views = [data] if isinstance(data, bytes) else data
        is_plot = self._manifest.scorer is not None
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

    def describe(self) -> ModelInfo:
        return self.info

    def close(self) -> None:
        """Nothing outlives a local scan."""
