"""Accuracy on whole photos that took no part in training or in choosing thresholds."""

from collections import defaultdict

import numpy as np

import pockmark
from common import WEEVIL, rendered, row
from pockmark.evaluation.scores import score_photos
from pockmark.inputs.bundle import load_bundle
from pockmark.labels.labelset import LabelledPhoto
from support import labels_in


def _scores(model: str, photos: list[LabelledPhoto]) -> None:
    for name, value in score_photos(load_bundle(model), photos).items():
        row(name, f"{value:.3f}")


def _totals(photos: list[LabelledPhoto]) -> np.ndarray:
    """Each root's true and counted holes. One with a refused section has no count."""
    totals = defaultdict(lambda: np.zeros(2))
    results = pockmark.scan([photo.path for photo in photos], model=WEEVIL)
    for photo, result in zip(photos, results, strict=True):
        counted = len(result["marks"]) if result["status"] == "ok" else np.nan
        totals[photo.sample] += len(photo.marks), counted
    return np.array(list(totals.values())).T


def _compare(name: str, counted: np.ndarray, expected: np.ndarray) -> None:
    error = abs(counted - expected)
    within = f"{(error <= 0.05 * expected).sum()} of {len(error)} within 5%"
    sums = f"{np.nansum(counted):.0f} for {expected[~np.isnan(counted)].sum():.0f} in all"
    row(
        name,
        f"{within}; worst {np.nanmax(error):.0f} holes; {sums}; {np.isnan(counted).sum()} refused",
    )


def roots() -> None:
    """weevil-synthetic on 60 rendered roots, each section at 6 MP"""
    photos = labels_in(rendered("sections", 60, 6)).photos
    _scores(WEEVIL, photos)
    true, counted = _totals(photos)
    _compare("roots, summed over their sections", counted, true)
    _compare("those with 40 holes or more", counted[true >= 40], true[true >= 40])


def cameras() -> None:
    """8 rendered roots, summed over their sections, against their own count at 24 MP"""
    _, usual = _totals(labels_in(rendered("sections", 8, 24)).photos)
    for megapixels, distance in ((2, 1), (6, 1), (100, 1), (24, 0.85), (24, 2), (24, 3)):
        _, counted = _totals(labels_in(rendered("sections", 8, megapixels, distance)).photos)
        _compare(f"{megapixels} MP at distance {distance}", counted, usual)
