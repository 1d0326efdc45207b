"""Writes a FeatureCollection, a feature at a time."""

import json
from collections.abc import Iterable, Iterator
from typing import Any


def feature_collection(features: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    yield b'{"type": "FeatureCollection", "features": ['
    for index, feature in enumerate(features):
        yield b"," * (index > 0) + b"\n" + json.dumps(feature).encode()
    yield b"\n]}\n"
