"""The least that a job could take: one decode of each photo, and the networks on their inputs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from common import seconds
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline.interfaces import Networks
from pockmark.runtimes.decode import open_photo
from pockmark.scanner.engine import cpu_engine
from pockmark.system.cores import usable_cores


class Recorder:
    """An engine that notes what it decodes and what its networks are given."""

    def __init__(self, model) -> None:
        self.engine = cpu_engine(load_bundle(model))
        observer, self._decodes, self._calls = self.engine.observer, [], []
        networks, self._inputs = observer.networks.by_role, {}

        def decoder(data: bytes, side_px: float):
            pixels = open_photo(data, side_px)
            self._decodes.append((data, shrinks := []))
            decode = pixels._decode
            pixels._decode = lambda shrink: (shrinks.append(shrink), decode(shrink))[1]
            return pixels

        def recording(network):
            def run(images):
                self._calls.extend(
                    [(network, self._inputs.setdefault(network, images[:1].copy()))] * len(images)
                )
                return network(images)

            return run

        observer.decoder = decoder
        observer.networks = Networks({role: recording(own) for role, own in networks.items()})

    def floor_s(self, times: int = 1, also: Sequence[tuple[bytes, int]] = ()) -> float:
        """With every core busy, and each photo at the finest reduction that was needed of it."""
        decodes = [(data, min(shrinks)) for data, shrinks in self._decodes if shrinks]

        def decode(job: tuple[bytes, int]) -> None:
            open_photo(job[0], 1)._decode(job[1])

        def run_all() -> None:
            with ThreadPoolExecutor(usable_cores()) as pool:
                list(pool.map(decode, [*decodes, *also] * times))
            for network, image in self._inputs.items():
                count = times * sum(own is network for own, _ in self._calls)
                for start in range(0, count, 256):
                    network(np.broadcast_to(image, (min(256, count - start), *image.shape[1:])))

        return seconds(run_all) / times
