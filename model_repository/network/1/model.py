"""Runs the images of several requests as one batch."""

from typing import Any, cast

import numpy as np

from pockmark.runtimes.openvino_runtime import load_network
from pockmark.schema.manifest import Role
from pockmark.server import backend


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        bundle, role = backend.bundle_of(args), cast(Role, backend.parameters(args)["role"])
        self.network = load_network(bundle, role)

    def execute(self, requests: list[Any]) -> list[Any]:
        batches = [backend.tensor(request, "images") for request in requests]
        try:
            outputs = self.network([image for batch in batches for image in batch])
        except Exception as error:
            return [backend.failure(error) for _ in requests]
        stops = np.cumsum([len(batch) for batch in batches])
        return [
            backend.response(
                {name: rows[stop - len(batch) : stop] for name, rows in outputs.items()}
            )
            for batch, stop in zip(batches, stops, strict=True)
        ]
