"""Times the stages of a scan from outside, by wrapping the functions that the pipeline calls."""

import pkgutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from unittest.mock import patch

from pockmark.pipeline.interfaces import Networks
from pockmark.runtimes.local import LocalEngine, Observer
from pockmark.schema.manifest import Manifest
from pockmark.schema.options import Options

_ON_THE_HOST = {
    "pockmark.pipeline.observe.find_organs": "outline organs",
    "pockmark.pipeline.observe.conditions": "judge the photo",
    "pockmark.pipeline.search.plan_tiles": "plan tiles",
    "pockmark.pipeline.detect.tile_views": "mask tiles",
    "pockmark.pipeline.search.detect": "sift detections",
    "pockmark.assays.conclude.merge": "merge",
    "pockmark.runtimes.local.conclude": "measure",
}


def stage_ms(
    engine: LocalEngine,
    manifest: Manifest,
    photos: list[bytes],
    wait: Callable[[], None] = lambda: None,
) -> dict[str, float]:
    """Milliseconds a photo, one photo at a time. `wait` lets a GPU finish before each reading."""
    spent, inner = Counter[str](), [0.0]

    def timed(name, function):
        def wrapper(*args, **kwargs):
            inner.append(0.0)
            started = time.perf_counter()
            value = function(*args, **kwargs)
            wait()
            elapsed = time.perf_counter() - started
            spent[name] += elapsed - inner.pop()
            inner[-1] += elapsed
            return value

        return wrapper

    def decode(data, side_px):
        pixels = engine.observer.decoder(data, side_px)
        pixels.cut, pixels.read = (timed("cut views", f) for f in (pixels.cut, pixels.read))
        if hasattr(pixels, "_decode"):  # the CPU decodes when a view first needs it
            pixels._decode = timed("decode", pixels._decode)
        return pixels

    own = engine.observer.networks
    networks = Networks({role: timed(role, run) for role, run in own.by_role.items()}, own.chunk)
    watched = LocalEngine(engine.info, Observer(manifest, timed("decode", decode), networks), 1)
    with ExitStack() as patches:
        for target, name in _ON_THE_HOST.items():
            patches.enter_context(patch(target, timed(name, pkgutil.resolve_name(target))))
        for photo in photos:
            watched(photo, Options())
    return {name: 1000 * total / len(photos) for name, total in spent.most_common()}
