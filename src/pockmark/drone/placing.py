"""Chooses which frames to match, and places them by their ties and their recorded poses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import Delaunay, KDTree

from pockmark.drone.adjust import Network, adjust, misfits
from pockmark.drone.camera import HEIGHT, YAW, Camera
from pockmark.drone.features import TIES, Tie, similarity
from pockmark.pipeline.interfaces import Array

Pair = tuple[int, int]
Matcher = Callable[[Sequence[Pair]], Iterable[Tie | None]]

_MAX_ROUNDS = 6
_MAX_MISFIT = 0.02  # radians
_LEAST_OVERLAP = 0.25
_TRIES_A_STRAY = 6
# Of a height as a share, and of yaw, tilt and roll.
_SPREADS = (0.1, *np.radians([6, 3, 3]))


@dataclass(frozen=True)
class Recorded:
    camera: Camera
    accuracy_m: float
    has_yaw: bool


@dataclass(frozen=True)
class Placement:
    cameras: list[Camera]
    group: Array  # frames that are tied together share a number
    misfit_m: float | None  # the median between tied points


def place(frames: Sequence[Recorded], match: Matcher) -> Placement:
    """The frames are in the order taken, so each is likeliest to overlap the next."""
    ties: dict[Pair, Tie] = {}
    tried: set[Pair] = set()

    def attempt(pairs: Iterable[Pair]) -> bool:
        new = sorted({(min(pair), max(pair)) for pair in pairs} - tried)
        tried.update(new)
        found = {pair: tie for pair, tie in zip(new, match(new), strict=True) if tie}
        ties.update(found)
        return bool(found)

    last = len(frames) - 1
    attempt((at, at + 1) for at in range(last))
    attempt(
        (at, at + 2)
        for at in range(last - 1)
        if not {(at, at + 1), (at + 1, at + 2)} <= ties.keys()
    )
    placement = _fit(frames, ties, rounds=3)
    for _ in range(_MAX_ROUNDS):
        groups = placement.group.max()
        if not attempt([*_neighbours(placement), *_bridges(placement, frames, tried)]):
            break
        placement = _fit(frames, ties, rounds=6)
        if placement.group.max() == groups and _is_settled(placement, tried):
            break
    return _fit(frames, ties, start=placement, prune=True)


def _is_settled(placement: Placement, tried: set[Pair]) -> bool:
    """Whether nearly every frame has been tried against those beside it."""
    pairs = _neighbours(placement)
    return sum((min(pair), max(pair)) not in tried for pair in pairs) < 0.25 * len(pairs)


def _neighbours(placement: Placement) -> list[Pair]:
    """About three for each frame, in all directions, however much the frames overlap."""
    cameras = placement.cameras
    if len(cameras) < 4:
        return [(a, b) for a in range(len(cameras)) for b in range(a)]
    mesh = Delaunay(np.array([camera.centre for camera in cameras]), qhull_options="QJ").simplices
    edges = np.unique(np.sort(mesh[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    prints = [camera.footprint() for camera in cameras]
    return [
        (a, b)
        for a, b in edges.tolist()
        if (prints[a] & prints[b]).area > _LEAST_OVERLAP * min(prints[a].area, prints[b].area)
    ]


def _bridges(placement: Placement, frames: Sequence[Recorded], tried: set[Pair]) -> list[Pair]:
    """For frames outside the largest group, the nearest others that GPS could have misplaced."""
    group, cameras = placement.group, placement.cameras
    strays = np.flatnonzero(group != np.bincount(group).argmax())
    centres = np.array([camera.centre for camera in cameras])
    tree, pairs = KDTree(centres), []
    for stray in strays.tolist():
        side_m = min(cameras[stray].size_wh) * cameras[stray].mm_per_px / 1000
        reach_m = side_m + 3 * frames[stray].accuracy_m
        _, near = tree.query(centres[stray], 80, distance_upper_bound=reach_m)
        others = [
            (min(stray, other), max(stray, other))
            for other in near.tolist()
            if other < len(group) and group[other] != group[stray]
        ]
        pairs += [pair for pair in others if pair not in tried][:_TRIES_A_STRAY]
    return pairs


def _fit(
    frames: Sequence[Recorded],
    ties: dict[Pair, Tie],
    *,
    rounds: int = 25,
    start: Placement | None = None,
    prune: bool = False,
) -> Placement:
    network = _network(frames, ties)
    count, strengths = len(frames), [1 / tie.strength for tie in ties.values()]
    graph = sparse.csr_matrix((strengths, tuple(network.pairs.T)), (count, count))
    _, group = csgraph.connected_components(graph, directed=False)
    if start:
        guess = np.array([camera.stance for camera in start.cameras])
    else:
        guess = _first_guess(network, graph, group)
    stances, distortion = adjust(network, guess, rounds)
    angles = misfits(network, stances, distortion)
    if prune and (angles > _MAX_MISFIT).any():
        # The worst go first, since a false tie strains the true ones around it.
        limit = max(_MAX_MISFIT, angles.max() / 3)
        sound = {pair: ties[pair] for pair, miss in zip(ties, angles, strict=True) if miss <= limit}
        return _fit(frames, sound, prune=True)
    cameras = [
        Camera(tuple(stance), frame.camera.size_wh, frame.camera.focal_px, distortion)
        for frame, stance in zip(frames, stances.tolist(), strict=True)
    ]
    misses_m = angles * stances[network.pairs[:, 0], HEIGHT]
    return Placement(cameras, group, float(np.median(misses_m)) if ties else None)


def _network(frames: Sequence[Recorded], ties: dict[Pair, Tie]) -> Network:
    recorded = np.array([frame.camera.stance for frame in frames])
    spread = np.array([[frame.accuracy_m] * 2 + list(_SPREADS) for frame in frames])
    spread[[not frame.has_yaw for frame in frames], YAW] = 1e3
    pairs = np.array(list(ties), int).reshape(-1, 2)
    points = np.array([tie.points for tie in ties.values()], float).reshape(-1, 2, TIES, 2)
    zoom = np.array([frame.camera.size_wh[0] / frame.camera.focal_px for frame in frames])
    return Network(recorded, spread, pairs, points * zoom[pairs][..., None, None])


def _first_guess(network: Network, graph: sparse.csr_matrix, group: Array) -> Array:
    """Chains each group together along its strongest ties, and turns it to suit what was recorded.

    Here a point is a complex number, east + i north, and a frame takes `z` to `turn z + centre`.
    """
    stances, tree = network.recorded.copy(), csgraph.minimum_spanning_tree(graph)
    index = {(a, b): at for at, (a, b) in enumerate(network.pairs.tolist())}
    turn, centre = np.ones(len(group), complex), np.zeros(len(group), complex)
    _, firsts, sizes = np.unique(group, return_index=True, return_counts=True)
    for first in firsts[sizes > 1]:
        members, parents = csgraph.breadth_first_order(tree, first, directed=False)
        for child, parent in zip(members[1:].tolist(), parents[members[1:]].tolist(), strict=True):
            rays = network.rays[index[min(child, parent), max(child, parent)]] * [1, -1]
            own, shift = similarity(rays if child < parent else rays[::-1])
            turn[child] = turn[parent] * own / abs(own)
            centre[child] = centre[parent] + turn[parent] * shift * stances[parent, HEIGHT]
        whole = _heading(network, members, turn[members], centre[members])
        stances[members, YAW] = -np.angle(whole * turn[members])
        placed = whole * (centre[members] - centre[members].mean())
        stances[members, :HEIGHT] = stances[members, :HEIGHT].mean(axis=0)
        stances[members, :HEIGHT] += np.stack([placed.real, placed.imag], 1)
    return stances


def _heading(network: Network, members: Array, turn: Array, centre: Array) -> complex:
    """By compass or by GPS, each weighed by how sure it is."""
    recorded, spread = network.recorded[members], network.spread[members]
    by_compass = np.mean(np.exp(-1j * recorded[:, YAW]) / turn * (spread[:, YAW] < 1))
    by_gps = np.vdot(centre - centre.mean(), recorded[:, :HEIGHT] @ [1, 1j])
    both = by_compass / np.radians(15) ** 2 + by_gps / np.mean(spread[:, 0] ** 2)
    return complex(np.exp(1j * np.angle(both)))
