"""Moves every camera at once, until tied points meet on the ground.

Matching says where frames are among themselves, to a pixel. GPS, barometer and compass each err by
much more, but not alike in every frame, so together they place the whole.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pockmark.drone.camera import HEIGHT, YAW, project
from pockmark.pipeline.interfaces import Array

# What all frames share: the lens's distortion, and how far barometer and compass are off.
_SHARED_SPREAD = np.array([0.03, 0.2, np.radians(15)])
_TIE_SPREAD = 0.002  # radians
_STEP = 1e-6
_CHUNK = 1000


@dataclass(frozen=True)
class Network:
    recorded: Array  # N stances
    spread: Array  # of each recorded value; infinite where there is none
    pairs: Array  # P x 2 frames
    rays: Array  # P x 2 x K x 2


def misfits(network: Network, stances: Array, distortion: float) -> Array:
    """For each pair, the median angle by which its points miss each other."""
    misses = _misses(network.rays, stances[network.pairs], distortion)
    return np.median(np.linalg.norm(misses, axis=-1), axis=-1)


def adjust(network: Network, start: Array, rounds: int = 25) -> tuple[Array, float]:
    """The stances and the distortion, by Gauss-Newton with Huber's weights."""
    stances, shared = start.copy(), np.zeros(3)
    for _ in range(rounds):
        blocks = [_recorded_terms(network, stances, shared)]
        blocks += [
            _tie_terms(network, stances, shared[0], slice(at, at + _CHUNK))
            for at in range(0, len(network.pairs), _CHUNK)
        ]
        normal, gradient = (sum(terms) for terms in zip(*blocks, strict=True))
        factors = splu(
            sparse.csc_matrix(normal),
            "MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        step = -factors.solve(gradient)
        moves = step[:-3].reshape(-1, 6)
        turns = max(abs(moves[:, YAW:]).max(), abs(moves[:, HEIGHT] / stances[:, HEIGHT]).max())
        share = min(1, 0.3 / max(turns, 1e-12))  # beyond that the ground is no longer linear
        stances += share * moves
        shared += share * step[-3:]
        if turns < 2e-4:
            break
    return stances, float(shared[0])


def _misses(rays: Array, stances: Array, distortion: float) -> Array:
    """As angles, or the cheapest fit would shrink the flight to a point."""
    ground = project(rays, stances, distortion)
    return (ground[:, 0] - ground[:, 1]) / stances[..., HEIGHT].mean(axis=1)[:, None, None]


def _tie_terms(
    network: Network, stances: Array, distortion: float, chunk: slice
) -> tuple[sparse.spmatrix, Array]:
    pairs, rays = network.pairs[chunk], network.rays[chunk]
    own = stances[pairs]
    misses = _misses(rays, own, distortion)
    nudged = [_misses(rays, own + _STEP * way, distortion) for way in np.eye(12).reshape(12, 2, 6)]
    nudged.append(_misses(rays, own, distortion + _STEP))
    size = np.linalg.norm(misses, axis=-1, keepdims=True) / _TIE_SPREAD
    weight = np.sqrt(1 / np.maximum(size, 1)) / _TIE_SPREAD
    slopes = np.stack([(moved - misses) * weight / _STEP for moved in nudged], -1)
    columns = (6 * pairs[..., None] + np.arange(6)).reshape(-1, 12)
    columns = np.hstack([columns, np.full((len(pairs), 1), stances.size)])
    return _terms(
        slopes.reshape(len(pairs), -1, 13),
        (misses * weight).reshape(len(pairs), -1),
        columns,
        stances.size + 3,
    )


def _recorded_terms(
    network: Network, stances: Array, shared: Array
) -> tuple[sparse.spmatrix, Array]:
    misses = stances - network.recorded
    misses[:, HEIGHT] = np.log(stances[:, HEIGHT] / network.recorded[:, HEIGHT]) - shared[1]
    misses[:, YAW] = np.angle(np.exp(1j * (misses[:, YAW] - shared[2])))
    slopes = np.tile(np.eye(6, 8), (len(stances), 1, 1))
    slopes[:, HEIGHT, HEIGHT] = 1 / stances[:, HEIGHT]
    slopes[:, HEIGHT, 6] = slopes[:, YAW, 7] = -1
    # A value that is plainly wrong, such as a yaw half a turn off, loses nearly all of its say.
    weight = 1 / network.spread / np.maximum(abs(misses) / network.spread / 3, 1)
    columns = np.hstack(
        [
            np.arange(stances.size).reshape(-1, 6),
            np.tile(stances.size + np.array([1, 2]), (len(stances), 1)),
        ]
    )
    normal, gradient = _terms(
        slopes * weight[..., None], misses * weight, columns, stances.size + 3
    )
    gradient[-3:] += shared / _SHARED_SPREAD**2
    stiffness = np.concatenate([np.full(stances.size, 1e-6), 1 / _SHARED_SPREAD**2])
    return normal + sparse.diags(stiffness), gradient


def _terms(
    slopes: Array, misses: Array, columns: Array, size: int
) -> tuple[sparse.spmatrix, Array]:
    """The normal equations of small blocks, each of which touches only its `columns`."""
    turned = slopes.transpose(0, 2, 1)
    places = np.broadcast_arrays(columns[:, :, None], columns[:, None, :])
    entries = (turned @ slopes).ravel(), tuple(place.ravel() for place in places)
    gradient = np.bincount(columns.ravel(), (turned @ misses[..., None]).ravel(), size)
    return sparse.csr_matrix(entries, (size, size)), gradient
