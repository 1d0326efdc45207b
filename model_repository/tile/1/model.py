"""Decodes a photo, finds its organs, cuts its tiles and has them detected."""

import json
from typing import Any

from pockmark.engine import Observer
from pockmark.errors import UsageError
from pockmark.limits import MAX_BATCH
from pockmark.manifest import ROLES
from pockmark.options import Options
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.observe import Networks
from pockmark.runtimes.decode import open_photo
from pockmark.server import backend, wire


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        given, bundle = backend.parameters(args), backend.bundle_of(args)
        segmenter, detector = (backend.ServedNetwork(*json.loads(given[role])) for role in ROLES)
        decoder, networks = open_photo, Networks(segmenter, detector)
        if given["dali_device"]:
            from pockmark.runtimes.dali_pixels import DaliDecoder

            decoder = DaliDecoder(given["dali_device"])
            networks = Networks(segmenter, detector, chunk=MAX_BATCH)
            decoder.warm_up(*(bundle.spec(role).side_px for role in ROLES))
        self.observe = Observer(bundle.manifest, decoder, networks)

    def execute(self, requests: list[Any]) -> list[Any]:
        return backend.answer_each(requests, self.answer)

    def answer(self, request: Any) -> dict[str, Array]:
        views, options = (backend.strings(request, name) for name in ("PHOTO", "OPTIONS"))
        if len(views) != 1:
            raise UsageError(f"this model takes one photo a request, and got {len(views)}")
        seen = self.observe(views[0], Options.parse(b"".join(options) or b"{}"))
        return {"OBSERVATION": wire.pack(seen)}
