"""Turns what the tiles saw into the photo's result."""

import json
from typing import Any

import numpy as np

from pockmark.assays.conclude import conclude
from pockmark.pipeline.interfaces import Array
from pockmark.server import backend, wire


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.info = backend.bundle_of(args).info

    def execute(self, requests: list[Any]) -> list[Any]:
        return backend.answer_each(requests, self.answer)

    def answer(self, request: Any) -> dict[str, Array]:
        if seen := wire.unpack(backend.tensor(request, "OBSERVATION")):
            answer = conclude(seen, self.info).as_json()
        else:  # a request with no photo asks which model this is
            answer = json.dumps({"model": self.info.as_dict()})
        return {"RESULT": np.array([answer.encode()], object)}
