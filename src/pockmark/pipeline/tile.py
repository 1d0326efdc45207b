"""Fits tiles to the organs. Positions are whole pixels of the photo at its working scale."""

import math
from dataclasses import dataclass

import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import MASK_STRIDE, Array, Views
from pockmark.pipeline.shape import Shape

# Skin kept around an outline, so that a mark on the edge is seen whole.
MARGIN_PX = 8
# Tiles start on the network's own grid. It then sees a mark the same way wherever the outline
# puts the tile, and outlines differ by a pixel between devices.
_GRID_PX = 16
_CLEARANCE_PX = 4  # between an outline and the edge of its last tile, at the least


@dataclass(frozen=True)
class Tiles:
    """Parallel arrays. A window smaller than the tile sits at its top left, on black."""

    window: Array  # N x 4, xyxy
    organ: Array  # N; a tile shows one organ only, so every mark has one owner

    def __len__(self) -> int:
        return len(self.organ)

    def __getitem__(self, index: slice | Array) -> "Tiles":
        return Tiles(self.window[index], self.organ[index])

    def __add__(self, other: "Tiles") -> "Tiles":
        return Tiles(np.vstack([self.window, other.window]), np.hstack([self.organ, other.organ]))


def plan_tiles(organs: list[Shape], *, tile_px: int, overlap_px: int) -> Tiles:
    """Few tiles, such that any part of an organ no wider than the overlap is whole in one."""
    origins: list[tuple[int, int]] = []
    owners: list[int] = []
    for index, organ in enumerate(organs):
        in_rows = _rows(organ.outline, tile_px, overlap_px)
        in_columns = [(x, y) for y, x in _rows(organ.outline[:, ::-1], tile_px, overlap_px)]
        fewest = min(in_rows, in_columns, key=len)
        origins += fewest
        owners += [index] * len(fewest)
    corner = np.array(origins, int).reshape(-1, 2)
    return Tiles(np.hstack([corner, corner + tile_px]), np.array(owners, int))


def _rows(outline: Array, tile_px: int, overlap_px: int) -> list[tuple[int, int]]:
    """Rows of tiles, each as long as the outline is wide within that row."""
    x, y = outline.T
    next_x, next_y = np.concatenate([outline[1:], outline[:1]]).T
    tops = _spread(y.min(), y.max(), tile_px, overlap_px)
    upper = np.array(tops)[:, None] - MARGIN_PX
    lower = upper + tile_px + 2 * MARGIN_PX
    crosses = (np.maximum(y, next_y) >= upper) & (np.minimum(y, next_y) <= lower)
    rise = np.where(next_y == y, 1e-9, next_y - y)
    enter, leave = (x + np.clip((edge - y) / rise, 0, 1) * (next_x - x) for edge in (upper, lower))
    lefts = np.where(crosses, np.minimum(enter, leave), np.inf).min(axis=1)
    rights = np.where(crosses, np.maximum(enter, leave), -np.inf).max(axis=1)
    return [
        (tile_left, top)
        for top, left, right in zip(tops, lefts.tolist(), rights.tolist(), strict=True)
        for tile_left in _spread(left, right, tile_px, overlap_px)
    ]


def _spread(low: float, high: float, tile_px: int, overlap_px: int) -> list[int]:
    """Even starts of the fewest tiles that cover a range and its margins."""
    first = math.floor((low - _CLEARANCE_PX) / _GRID_PX)
    travel = math.ceil((high + _CLEARANCE_PX - tile_px) / _GRID_PX) - first
    if travel <= 0:
        return [(first + travel // 2) * _GRID_PX]
    steps = math.ceil(travel / ((tile_px - overlap_px) // _GRID_PX))
    return [(first + travel * step // steps) * _GRID_PX for step in range(steps + 1)]


def quarter(tiles: Tiles, overlap_px: int) -> Tiles:
    """Four overlapping windows in place of each."""
    corner, side = tiles.window[:, :2], tiles.window[:, 2:] - tiles.window[:, :2]
    half = (side + overlap_px + 1) // 2
    corners = np.vstack([corner + (side - half) * way for way in ((0, 0), (1, 0), (0, 1), (1, 1))])
    return Tiles(np.hstack([corners, corners + np.tile(half, (4, 1))]), np.tile(tiles.organ, 4))


def keep_mask(organ: Shape, tile_px: int, margin_px: int = MARGIN_PX) -> Array:
    """Which cells of a tile are not blacked out. The organ is in the tile's pixels."""
    cells, margin = tile_px // MASK_STRIDE, margin_px // MASK_STRIDE
    # Painted with a border, since an organ just outside the tile reaches in by its margin.
    to_cells = affine.shift(margin, margin) @ affine.zoom(1 / MASK_STRIDE)
    solid = Shape(affine.apply(to_cells, organ.outline))
    painted = solid.paint((cells + 2 * margin,) * 2, margin)
    return painted[margin : margin + cells, margin : margin + cells]


def tile_views(tiles: Tiles, organs: list[Shape], *, scale: float, tile_px: int) -> Views:
    """How to cut the tiles from the photo. `scale` is working pixels for each photo pixel."""
    to_photo, keep = [], []
    for (x0, y0, x1, y1), organ in zip(tiles.window.tolist(), tiles.organ.tolist(), strict=True):
        to_photo.append(affine.zoom(1 / scale) @ affine.shift(x0, y0))
        mask = keep_mask(Shape(organs[organ].outline - (x0, y0)), tile_px)
        _, _, columns, rows = boxes.whole_pixels(np.array([0, 0, x1 - x0, y1 - y0]) / MASK_STRIDE)
        mask[rows:] = mask[:, columns:] = 0
        keep.append(mask)
    shrink = affine.shrink_for(1 / scale)
    return Views(np.stack(to_photo), (tile_px, tile_px), shrink, np.stack(keep))
