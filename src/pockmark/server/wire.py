"""An observation as one byte tensor, for the way from `tile` to `merge`. No pickles."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from pockmark.pipeline.detect import Detections
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.observe import Observation, Refusal, Seen
from pockmark.pipeline.plot import Scored
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import Tiles
from pockmark.schema.result import Remarks

_COLUMNS = ("xyxy", "confidence", "class_id", "window", "organ", "mask_xyxy")


def pack(seen: Seen | None) -> Array:
    """A line of JSON, then the arrays that it describes."""
    arrays: list[Array] = []
    if seen is None:
        header: dict[str, Any] = {"nothing": True}
    elif isinstance(seen, Refusal):
        header = {"refusal": vars(seen) | {"remarks": None}}
    elif isinstance(seen, Scored):
        outlines = [organ.outline.tolist() for organ in seen.organs]
        header = {"scored": vars(seen) | {"organs": outlines, "remarks": None}}
    else:
        found = seen.detections
        arrays += [seen.tiles.window, seen.tiles.organ, *(getattr(found, c) for c in _COLUMNS)]
        arrays += [ring for organ in seen.organs for ring in organ.rings] + found.masks
        header = {"size_wh": seen.size_wh, "scale": seen.scale, "qr": seen.qr}
        header["rings"] = [len(organ.rings) for organ in seen.organs]
    header["remarks"] = seen and seen.remarks.as_dict()
    header["arrays"] = [(array.dtype.str, array.shape) for array in arrays]
    parts = [json.dumps(header).encode(), b"\n", *(array.tobytes() for array in arrays)]
    return np.frombuffer(b"".join(parts), np.uint8)


def unpack(tensor: Array) -> Seen | None:
    line, _, body = tensor.tobytes().partition(b"\n")
    header = json.loads(line)
    if "nothing" in header:
        return None
    return replace(_seen(header, body), remarks=Remarks(**header["remarks"]))


def _seen(header: dict[str, Any], body: bytes) -> Seen:
    if "refusal" in header:
        return Refusal(**header["refusal"])
    if scored := header.get("scored"):
        return Scored(**scored | {"organs": [Shape(np.array(ring)) for ring in scored["organs"]]})
    arrays, offset = [], 0
    for dtype, shape in header["arrays"]:
        arrays.append(np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape).copy())
        offset += arrays[-1].nbytes
    rest = iter(arrays)
    tiles = Tiles(next(rest), next(rest))
    columns = {name: next(rest) for name in _COLUMNS}
    organs = [Shape(next(rest), tuple(next(rest) for _ in range(n - 1))) for n in header["rings"]]
    detections = Detections(**columns, masks=list(rest))
    return Observation(
        tuple(header["size_wh"]), header["scale"], organs, tiles, detections, header["qr"]
    )
