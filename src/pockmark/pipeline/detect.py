"""Runs the detector on tiles, a bounded chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pockmark.errors import PhotoError
from pockmark.pipeline import boxes
from pockmark.pipeline.chances import ChanceMap
from pockmark.pipeline.interfaces import Array, Network, Pixels
from pockmark.pipeline.masks import decode_mask
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import Tiles, quarter, tile_views

SAME_MARK_IOU = 0.4

_MAX_QUARTERINGS = 3


@dataclass(frozen=True)
class Detections:
    """What the tiles saw, as parallel arrays in working pixels. Seams are not yet merged."""

    xyxy: Array
    confidence: Array
    class_id: Array
    window: Array  # of the tile that saw it
    organ: Array
    masks: list[Array]  # from a -seg network, each pixel's chance within its `mask_xyxy`
    mask_xyxy: Array

    def __len__(self) -> int:
        return len(self.xyxy)

    def at_least(self, confidence: float) -> "Detections":
        """What a higher threshold would have left, since suppression favours the confident."""
        kept = np.flatnonzero(self.confidence >= confidence)
        columns = (self.xyxy, self.confidence, self.class_id, self.window, self.organ)
        xyxy, chance, class_id, window, organ = (column[kept] for column in columns)
        masked = kept if self.masks else kept[:0]
        masks = [self.masks[index] for index in masked]
        return Detections(xyxy, chance, class_id, window, organ, masks, self.mask_xyxy[masked])


def detect(
    pixels: Pixels,
    detector: Network,
    tiles: Tiles,
    organs: list[Shape],
    *,
    scale: float,
    tile_px: int,
    overlap_px: int,
    confidence: float,
    chunk: int,
) -> tuple[Detections, Tiles]:
    """The detections, and the tiles that they came from. The organs are in working pixels.

    A tile that fills the network's top-K may have lost marks, so its quarters are run instead.
    """
    rows, sources, masks, mask_boxes = [np.zeros((0, 6), np.float32)], [], [], []
    used = tiles[:0]
    for _ in range(_MAX_QUARTERINGS + 1):
        full = np.zeros(len(tiles), bool)
        outputs = _run(pixels, detector, tiles, organs, scale, tile_px, chunk)
        finished = len(used)
        for index, output in enumerate(outputs):
            candidates, prototypes = output["detections"], output.get("prototypes")
            full[index] = candidates[-1, 4] >= confidence
            if full[index]:
                continue
            found = candidates[candidates[:, 4] >= confidence]
            if len(found) > 1:
                found = found[boxes.suppress(found[:, :4], found[:, 4], SAME_MARK_IOU)]
            if candidates.shape[1] > 6:
                for mask, box in (decode_mask(row, prototypes) for row in found):
                    masks.append(mask)
                    mask_boxes.append(box)
            rows.append(found[:, :6])
            sources += [finished] * len(found)
            finished += 1
        used += tiles[~full]
        tiles = quarter(tiles[full], overlap_px)
        if not len(tiles):
            source = used[np.array(sources, int)]
            return _gather(np.vstack(rows), source, masks, mask_boxes), used
        black = Tiles(np.zeros((1, 4), int), tiles.organ[:1])
        [output] = _run(pixels, detector, black, organs, scale, tile_px, chunk)
        if output["detections"][-1, 4] >= confidence:
            break  # it is full of nothing, and its quarters would be too
    raise PhotoError(f"too many marks in one tile to count at confidence {confidence:g}: raise it")


def detect_by_map(
    pixels: Pixels,
    detector: Network,
    tiles: Tiles,
    organs: list[Shape],
    *,
    scale: float,
    tile_px: int,
    overlap_px: int,
    confidence: float,
    chunk: int,
) -> tuple[Detections, Tiles]:
    """The same from a -map network. An organ's tiles are joined first, so no mark is cut."""
    outputs = _run(pixels, detector, tiles, organs, scale, tile_px, chunk)
    rows, masks, frames, owners = [], [], [], []
    for organ in np.unique(tiles.organ).tolist():
        windows = tiles.window[tiles.organ == organ]
        chances = ChanceMap(boxes.around(windows.reshape(-1, 2)))
        for window in windows:
            chances.add(window, next(outputs)["chances"])
        found, own_masks = chances.marks(confidence)
        rows.append(found)
        masks += own_masks
        frames += [chances.frame] * len(found)
        owners += [organ] * len(found)
    xyxy, chance, class_id = np.split(np.vstack(rows), [4, 5], axis=1)
    detections = Detections(
        xyxy=xyxy,
        confidence=chance[:, 0],
        class_id=class_id[:, 0].astype(int),
        window=boxes.grow(np.array(frames, int).reshape(-1, 4), tile_px),
        organ=np.array(owners, int),
        masks=masks,
        mask_xyxy=xyxy.astype(int),
    )
    return detections, tiles


def _run(
    pixels: Pixels,
    detector: Network,
    tiles: Tiles,
    organs: list[Shape],
    scale: float,
    tile_px: int,
    chunk: int,
) -> Iterator[dict[str, Array]]:
    for start in range(0, len(tiles), chunk):
        views = tile_views(tiles[start : start + chunk], organs, scale=scale, tile_px=tile_px)
        outputs = detector(pixels.cut(views))
        for index in range(len(views.to_photo)):
            yield {name: output[index] for name, output in outputs.items()}


def _gather(rows: Array, source: Tiles, masks: list[Array], mask_boxes: list[Array]) -> Detections:
    offset = np.tile(source.window[:, :2], 2)
    return Detections(
        xyxy=boxes.intersection(rows[:, :4] + offset, source.window),
        confidence=rows[:, 4],
        class_id=rows[:, 5].astype(int),
        window=source.window,
        organ=source.organ,
        masks=masks,
        mask_xyxy=np.array(mask_boxes) + offset if masks else np.zeros((0, 4), int),
    )
