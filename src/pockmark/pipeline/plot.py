"""The score of a harvested plot, from views of its roots with the background removed."""

from dataclasses import dataclass

import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array, Network, Pixels, Views
from pockmark.pipeline.shape import Shape, paint_all
from pockmark.schema.result import NO_REMARKS, Remarks

_MAX_STRETCH = 1.6


@dataclass(frozen=True)
class PlotView:
    size_wh: tuple[int, int]
    organs: list[Shape]
    picture: Array
    qr: dict[str, float] | None = None
    remarks: Remarks = NO_REMARKS


@dataclass(frozen=True)
class Scored:
    """Its size and organs are those of the first view."""

    size_wh: tuple[int, int]
    organs: list[Shape]
    probabilities: list[float]
    views: int
    qr: dict[str, float] | None = None
    remarks: Remarks = NO_REMARKS


def plot_frame(organs: list[Shape], side_px: int) -> Array:
    """The view that the roots fill."""
    around = boxes.around(np.vstack([organ.outline for organ in organs]))
    sides = around[2:] - around[:2]
    steps = np.maximum(sides, sides.max() / _MAX_STRETCH) / side_px
    middle = affine.shift(-side_px / 2, -side_px / 2)
    return affine.shift(*boxes.centres(around)) @ affine.zoom(*steps) @ middle


def plot_picture(pixels: Pixels, organs: list[Shape], to_photo: Array, side_px: int) -> Array:
    size_wh, to_view = (side_px, side_px), np.linalg.inv(to_photo)
    views = Views(to_photo[None], size_wh, affine.shrink_for(affine.step(to_photo)))
    roots = paint_all((Shape(affine.apply(to_view, organ.outline)) for organ in organs), size_wh)
    return pixels.read(views)[0] * roots[..., None]


def pair_up(pictures: list[Array]) -> Array:
    """A missing second view is black. A video's first half is paired with its second."""
    half = (len(pictures) + 1) // 2
    seconds = [*pictures[half:], np.zeros_like(pictures[0])]
    return np.stack([np.vstack(pair) for pair in zip(pictures[:half], seconds, strict=False)])


def score_plot(views: list[PlotView], scorer: Network) -> Scored:
    """Each pair is scored both ways round, so the order of the views makes no difference."""
    images = pair_up([view.picture for view in views])
    whole_pairs = images[: len(views) // 2]
    swapped = np.roll(whole_pairs, images.shape[1] // 2, axis=1)
    probabilities = scorer(np.concatenate([images, swapped]))["probabilities"].mean(axis=0)
    first, qr = views[0], next((view.qr for view in views if view.qr), views[0].qr)
    overruled = next((view.remarks.overruled for view in views if view.remarks.overruled), None)
    remarks = first.remarks.but(overruled=overruled)
    return Scored(first.size_wh, first.organs, probabilities.tolist(), len(views), qr, remarks)
