"""Samples the whole surface of each organ, sparsely, to judge its light, colour and focus."""

from dataclasses import dataclass

import cv2
import numpy as np

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Pixels, Views
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import Tiles

# A tile is read along so many rows and as many columns. Two of each cross a cell.
_LINES, _CELLS = 8, 4
_RIM_PX = 10  # the outline's own edge says nothing about the surface
_DETAIL = (cv2.getGaussianKernel(7, 0.7) - cv2.getGaussianKernel(7, 1.6)).T
_ROUNDING_NOISE = 0.08  # of a level


@dataclass(frozen=True)
class Surface:
    """One organ, as a row for each square cell of it."""

    xyxy: Array  # in working pixels
    weight: Array  # the share of the cell that is organ
    rgb: Array  # its mean colour
    white: Array  # the share of it that is burnt out
    clipped: Array  # the share in which one colour is, and not all
    detail: Array  # the usual contrast of its finest texture, which a few marks do not sway


def read_surfaces(pixels: Pixels, organs: list[Shape], tiles: Tiles, scale: float) -> list[Surface]:
    """The organs and their tiles are in working pixels."""
    side_px = int(tiles.window[0, 2] - tiles.window[0, 0])
    rows = affine.zoom(1, side_px / _LINES)
    ways = np.stack([rows, rows[[1, 0, 2]]])
    to_working = np.stack([affine.shift(x, y) @ ways for x, y in tiles.window[:, :2].tolist()])
    matrices = affine.zoom(1 / scale) @ to_working.reshape(-1, 3, 3)
    lines = pixels.read(Views(matrices, (side_px, _LINES), affine.shrink_for(1 / scale)))
    lines = lines.reshape(-1, side_px, 3)
    inside = _inside(organs, tiles, side_px)

    def by_cell(values: Array) -> Array:
        within: Array = values * inside
        sums = cv2.resize(within, (_CELLS, len(lines) // 2), interpolation=cv2.INTER_AREA)
        along, across = sums.reshape(-1, 2, _CELLS, _CELLS).swapaxes(0, 1)
        return (along + across.swapaxes(1, 2)).ravel() / 2

    weight = by_cell(np.ones_like(inside))
    red, green, blue = planes = cv2.split(lines)
    grey = cv2.cvtColor(lines, cv2.COLOR_RGB2GRAY).astype(np.float32)
    white = cv2.min(cv2.min(red, green), blue) > 232
    clipped = (cv2.max(cv2.max(red, green), blue) > 251) & ~white
    detail = cv2.log(abs(cv2.filter2D(grey, -1, _DETAIL)) + _ROUNDING_NOISE)
    means = np.stack([by_cell(values) for values in (*planes, white, clipped, detail)], axis=1)
    means /= np.maximum(weight, 1e-6)[:, None]
    means[:, 5] = np.exp(means[:, 5]) / np.sqrt(means[:, :3].mean(axis=1) + 10)
    corners = np.mgrid[:_CELLS, :_CELLS][::-1].reshape(2, -1).T * side_px / _CELLS
    corners = (tiles.window[:, None, :2] + corners).reshape(-1, 2)
    xyxy, owner = np.hstack([corners, corners + side_px / _CELLS]), tiles.organ.repeat(_CELLS**2)
    cells = (np.flatnonzero((owner == index) & (weight > 0.1)) for index in range(len(organs)))
    return [Surface(xyxy[at], weight[at], means[at, :3], *means[at, 3:].T) for at in cells]


def _inside(organs: list[Shape], tiles: Tiles, side_px: int) -> Array:
    """1 where a line lies well within its tile's organ, and else 0."""
    coarse = side_px // 4
    middles = ((np.arange(_LINES) + 0.5) * coarse / _LINES).astype(int)
    rim, masks = np.ones((_RIM_PX // 2,) * 2, np.uint8), []
    for (x, y), organ in zip(tiles.window[:, :2].tolist(), tiles.organ.tolist(), strict=True):
        mask = organs[organ].mapped(affine.zoom(0.25) @ affine.shift(-x, -y)).paint((coarse,) * 2)
        mask = cv2.erode(mask, rim)
        masks += [mask[middles], mask.T[middles]]
    return np.vstack(masks).repeat(4, axis=1).astype(np.float32)
