"""What it means to agree with the reference, the CPU path at FP32."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array, Network
from pockmark.pipeline.segment import close_up, square_views
from pockmark.render.leaf import photograph_leaf
from pockmark.render.root import grow_root
from pockmark.render.scene import photograph_root
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.schema.manifest import Role
from pockmark.schema.result import Mark, Result

# Views, in levels of 255: decoders and samplers round differently.
MEAN_PIXEL_TOLERANCE = 1.0
# A mark this near the threshold may be counted by one path and not by another.
CONFIDENCE_MARGIN = 0.1
# A mark centred this near its organ's outline, as a share of its own size, may fall either side.
_OUTLINE_MARGIN = 0.25

# For a network's strongest boxes: their confidence as a logit, their corners in pixels,
# and the mask prototypes as a share of their size.
_TOLERANCES = {"fp32": (0.02, 0.2, 0.002), "fp16": (0.15, 1.5, 0.02), "int8": (1.0, 8.0, 0.2)}
# Confidences below this count as equal. INT8 has no steps to spare for what is never counted.
_FAINTEST = {"fp32": 1e-4, "fp16": 1e-4, "int8": 0.02}
_STRONGEST = 7


def probe_images(role: Role, side_px: int, count: int) -> Array:
    """Rendered roots and leaves, all different, framed as the network is used to."""
    rng = np.random.default_rng(0)
    scenes = [
        photograph_root(grow_root(rng, lined=False, holes=200), megapixels=2) for _ in range(3)
    ]
    scenes.insert(1, photograph_leaf(0))
    images = []
    for index in range(count):
        scene = scenes[index % len(scenes)]
        middle = affine.shift(side_px / 2, side_px / 2)
        change = affine.turn(rng.uniform(0, 6.3)) @ affine.zoom(rng.uniform(1, 1.4))
        if role != "detector":
            view = close_up(scene.organs[0], side_px) @ middle
        else:
            view = affine.shift(*rng.choice(boxes.centres(scene.xyxy))) @ affine.zoom(1.4)
        views = square_views([view @ change @ np.linalg.inv(middle)], side_px)
        images.append(ArrayPixels(scene.rgb).cut(views)[0])
    stacked = np.stack(images)
    return np.concatenate([stacked, stacked[::-1]], axis=1) if role == "scorer" else stacked


def network_faults(
    network: Network, images: Array, expected: dict[str, Array], precision: str
) -> Iterator[str]:
    """Runs a batch of 1, an odd batch and the whole one, and judges every image by itself."""
    for size in dict.fromkeys((1, min(7, len(images)), len(images))):
        outputs = network(images[:size])
        shapes = {name: output.shape for name, output in outputs.items()}
        if shapes != {name: output[:size].shape for name, output in expected.items()}:
            yield f"at batch {size} its outputs have the shapes {shapes}"
            continue
        yield from (f"at batch {size}, {f}" for f in output_faults(outputs, expected, precision))


def output_faults(
    got: dict[str, Array], expected: dict[str, Array], precision: str
) -> Iterator[str]:
    for index in range(len(next(iter(got.values())))):
        one, reference = ({name: o[index] for name, o in of.items()} for of in (got, expected))
        errors = _errors(one, reference, _FAINTEST[precision])
        names = ("confidence", "box", "mask")
        for name, error, limit in zip(names, errors, _TOLERANCES[precision], strict=True):
            if not error <= limit:
                yield f"image {index}, the {name} error is {error:.3g}, over {limit}"


def _errors(
    got: dict[str, Array], expected: dict[str, Array], faintest: float
) -> tuple[float, float, float]:
    """Rows of like confidence may swap places, so each is compared with its nearest."""
    logit = partial(_logit, faintest=faintest)
    if "probabilities" in expected:
        return abs(logit(got["probabilities"]) - logit(expected["probabilities"])).max(), 0, 0
    if "chances" in expected:
        ours, theirs = logit(got["chances"]).ravel(), logit(expected["chances"]).ravel()
        strongest_cells = np.argsort(-theirs)[: len(theirs) // 100]
        share_error = abs(got["chances"] - expected["chances"]).mean()
        return float(np.median(abs(ours - theirs)[strongest_cells])), 0, float(share_error)
    strongest, rows = expected["detections"][:_STRONGEST, None], got["detections"][None]
    logit_error = abs(logit(rows[..., 4]) - logit(strongest[..., 4]))
    box_error = abs(rows[..., :4] - strongest[..., :4]).max(axis=2)
    misfit = box_error + 4 * logit_error + 100 * (rows[..., 5] != strongest[..., 5])
    nearest = np.arange(_STRONGEST), misfit.argmin(axis=1)
    mask_error = 0.0
    if "prototypes" in expected:
        wanted = expected["prototypes"]
        mask_error = abs(got["prototypes"] - wanted).mean() / max(abs(wanted).mean(), 1e-6)
    return float(np.median(logit_error[nearest])), float(np.median(box_error[nearest])), mask_error


def _logit(confidence: Array, faintest: float) -> Array:
    bounded = np.clip(confidence, faintest, 0.99)
    return np.log(bounded / (1 - bounded))


def result_faults(got: Result, reference: Result, threshold: float) -> Iterator[str]:
    """The same status, organs and marks, but for marks at the threshold or on an outline."""
    for key, ours, theirs in (
        ("status", got.status, reference.status),
        ("size", (got.width, got.height), (reference.width, reference.height)),
        ("score", got.score, reference.score),
        ("number of organs", len(got.organs), len(reference.organs)),
    ):
        if ours != theirs:
            yield f"the {key} is {ours}, not {theirs}"
            return
    for word, one, other in (("extra", got, reference), ("missing", reference, got)):
        for mark in one.marks:
            sure = mark.confidence > threshold + CONFIDENCE_MARGIN
            if sure and not _is_among(mark, other.marks) and not _on_outline(mark, one):
                yield f"{word} {mark.name} at {mark.xyxy}, confidence {mark.confidence}"


def _is_among(mark: Mark, marks: list[Mark]) -> bool:
    alike = np.array([other.xyxy for other in marks if other.name == mark.name])
    return bool((boxes.iou(alike.reshape(-1, 4), np.array(mark.xyxy)) > 0.5).any())


def _on_outline(mark: Mark, result: Result) -> bool:
    xyxy, outline = np.array(mark.xyxy), np.array(result.organs[mark.organ].outline)
    depth = cv2.pointPolygonTest(outline.astype(np.float32), boxes.centres(xyxy).tolist(), True)
    return bool(abs(depth) < _OUTLINE_MARGIN * (xyxy[2] - xyxy[0]))
