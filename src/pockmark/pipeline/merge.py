"""Non-maximum suppression that knows the seams between tiles."""

from dataclasses import dataclass

import numpy as np

from pockmark.pipeline import boxes
from pockmark.pipeline.detect import SAME_MARK_IOU, Detections
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.tile import Tiles

# A box this near its tile's edge may have been cut by it.
_EDGE_PX = 3
_MOSTLY = 0.6


@dataclass(frozen=True)
class Marks:
    """One row a mark, in working pixels, the most confident first."""

    xyxy: Array
    confidence: Array
    class_id: Array
    organ: Array
    parts: list[list[int]]  # the detections that make up each


def merge(found: Detections, tiles: Tiles) -> Marks:
    """An uncut box beats a cut one, and a mark that no tile saw whole is stitched together."""
    cut = _is_cut(found.xyxy, found.window)
    rank = np.empty(len(found), int)
    rank[np.lexsort((*found.xyxy.T, -found.confidence, cut))] = np.arange(len(found))
    first, second = boxes.overlapping_pairs(found.xyxy)
    other_tile = (found.window[first] != found.window[second]).any(axis=1)
    rivals = other_tile & (found.organ[first] == found.organ[second])
    pairs = np.stack([first[rivals], second[rivals]], axis=1)
    pairs = np.take_along_axis(pairs, np.argsort(rank[pairs], axis=1), axis=1)
    better, worse = pairs[np.lexsort(rank[pairs].T[::-1])].T

    alike = _agreement(found, better, worse) > SAME_MARK_IOU
    fragment = cut[worse] & (boxes.share_inside(found.xyxy[worse], found.xyxy[better]) > _MOSTLY)
    alive = np.ones(len(found), bool)
    beats = ~cut[better] & np.where(cut[worse], fragment, alike)
    for winner, loser in zip(better[beats].tolist(), worse[beats].tolist(), strict=True):
        if alive[winner]:
            alive[loser] = False

    # An uncut box that goes on in another tile was a piece too, whatever its own tile made of it.
    joins = alike & cut[worse] & alive[better] & alive[worse]
    groups = _connected(np.flatnonzero(alive), better[joins], worse[joins])
    lone = np.array([group[0] for group in groups if len(group) == 1 and cut[group[0]]], int)
    refuted = set(lone[_seen_whole_elsewhere(found, lone, tiles)].tolist())
    return _as_marks(found, [group for group in groups if group[0] not in refuted])


def _is_cut(xyxy: Array, window: Array) -> Array:
    near = xyxy[..., :2] < window[..., :2] + _EDGE_PX
    far = xyxy[..., 2:] > window[..., 2:] - _EDGE_PX
    return np.asarray((near | far).any(axis=-1))


def _agreement(found: Detections, first: Array, second: Array) -> Array:
    """The IoU of two boxes within the ground that both of their tiles saw."""
    shared = boxes.intersection(found.window[first], found.window[second])
    return boxes.iou(*(boxes.intersection(found.xyxy[side], shared) for side in (first, second)))


def _connected(members: Array, first: Array, second: Array) -> list[list[int]]:
    group_of = {member: [member] for member in members.tolist()}
    for a, b in zip(first.tolist(), second.tolist(), strict=True):
        if group_of[a] is not group_of[b]:
            group_of[a] += group_of[b]
            group_of.update(dict.fromkeys(group_of[b], group_of[a]))
    return [group for member, group in group_of.items() if group[0] == member]


def _seen_whole_elsewhere(found: Detections, fragments: Array, tiles: Tiles) -> Array:
    """Which fragments another tile saw with their surroundings, and took for no mark."""
    surroundings = boxes.grow(found.xyxy[fragments], 2 * _EDGE_PX)
    clear = ~_is_cut(surroundings[:, None], tiles.window[None])
    return np.asarray((clear & (found.organ[fragments, None] == tiles.organ)).any(axis=1))


def _as_marks(found: Detections, groups: list[list[int]]) -> Marks:
    leader = np.array([group[0] for group in groups], int)
    xyxy = found.xyxy[leader]
    for index, group in enumerate(groups):
        if len(group) > 1:
            xyxy[index] = boxes.around(found.xyxy[group].reshape(-1, 2))
            leader[index] = group[int(np.argmax(found.confidence[group]))]
    order = np.lexsort((*xyxy.T, -found.confidence[leader]))
    leader = leader[order]
    return Marks(
        xyxy[order],
        found.confidence[leader],
        found.class_id[leader],
        found.organ[leader],
        [groups[index] for index in order],
    )
