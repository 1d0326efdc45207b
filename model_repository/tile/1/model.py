"""Decodes a photo, finds its organs, cuts its tiles and has them detected."""

import json
from typing import Any

from pockmark.pipeline.interfaces import Array, Networks
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.local import Observer
from pockmark.schema.limits import MAX_BATCH
from pockmark.schema.options import Options
from pockmark.server import backend, wire


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        given, bundle = backend.parameters(args), backend.bundle_of(args)
        served = {role: backend.ServedNetwork(*json.loads(given[role])) for role in bundle.roles}
        decoder, networks = open_photo, Networks(served)
        if given["dali_device"]:
            from pockmark.runtimes.dali_pixels import DaliDecoder

            decoder = DaliDecoder(given["dali_device"])
            networks = Networks(served, chunk=MAX_BATCH)
            decoder.warm_up(bundle.spec(bundle.roles[0]).side_px, bundle.manifest.tile_px)
        self.observe = Observer(bundle.manifest, decoder, networks)

    def execute(self, requests: list[Any]) -> list[Any]:
        return backend.answer_each(requests, self.answer)

    def answer(self, request: Any) -> dict[str, Array]:
        views, options = (backend.strings(request, name) for name in ("PHOTO", "OPTIONS"))
        seen = self.observe(views, Options.parse(b"".join(options) or b"{}")) if views else None
        return {"OBSERVATION": wire.pack(seen)}
