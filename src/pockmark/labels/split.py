"""Splits by sample, so that no root or leaf is on two sides."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from pockmark.errors import UsageError
from pockmark.labels.labelset import LabelledPhoto, Part, Problem
from pockmark.schema.names import Naming

MIN_SAMPLES = 3

_PART = re.compile(r"(train|val|test)(?:ing|id|idation)?[ _-]?(?:set|data|images?)?\d*")
_ROBOFLOW_COPY = re.compile(r"_(?:jpe?g|png)\.rf\.[0-9a-f]+", re.IGNORECASE)
_PARTS: tuple[Part, ...] = ("train", "val", "test")


@dataclass(frozen=True)
class Split:
    train: list[LabelledPhoto]
    tune: list[LabelledPhoto]  # chooses thresholds, limits and precision
    test: list[LabelledPhoto]  # only scores


def part_named(words: Iterable[str]) -> Part | None:
    named = [found[1] for word in words if (found := _PART.fullmatch(word.casefold()))]
    return next((part for part in _PARTS if named[-1:] == [part]), None)


def sample_of(name: str) -> str:
    """Sections of one root are one sample, even from `train/` and `val/`. Bare names are not."""
    path = PurePosixPath(_ROBOFLOW_COPY.sub("", name))
    named = Naming().name_of(path.name, [])
    if not named.section and str(path) == name:
        return name
    folders = [folder for folder in path.parent.parts if not part_named([folder])]
    return "/".join([*folders, named.sample or path.stem]).casefold()


def join_samples(
    photos: list[LabelledPhoto], likeness: list[str]
) -> tuple[list[LabelledPhoto], list[Problem]]:
    """Identical photos become one sample, and a sample on two sides goes to the earlier."""
    leader: dict[str, str] = {}

    def leader_of(sample: str) -> str:
        while sample in leader:
            leader[sample] = leader.get(leader[sample], leader[sample])
            sample = leader[sample]
        return sample

    first_alike: dict[str, LabelledPhoto] = {}
    for photo, look in zip(photos, likeness, strict=True):
        own, other = (leader_of(p.sample) for p in (photo, first_alike.setdefault(look, photo)))
        if own != other:
            leader[own] = other
    earliest: dict[str, LabelledPhoto] = {}
    for photo in sorted(photos, key=lambda photo: _PARTS.index(photo.part or "train")):
        earliest.setdefault(leader_of(photo.sample), photo)
    joined, problems = [], []
    for photo, look in zip(photos, likeness, strict=True):
        sample = leader_of(photo.sample)
        lead = earliest[sample]
        if (photo.part or "train") != (side := lead.part or "train"):
            text = f"is on both sides of the split, as {lead.name} is in {side}: it goes there too"
            problems.append(Problem(photo.name, text, False))
        elif first_alike[look] is not photo:
            text = f"is the same photo as {first_alike[look].name}: they stay on one side"
            problems.append(Problem(photo.name, text, False))
        joined.append(replace(photo, sample=sample, part=lead.part))
    return joined, problems


def split_by_sample(photos: list[LabelledPhoto]) -> Split:
    """A tenth of the samples tunes and another tests, unless the set holds its own out.

    The order depends on the photos' bytes alone, so names and formats cannot change the split.
    """
    samples = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: hashlib.sha256(photo.sha256.encode()).digest()):
        samples[photo.sample].append(photo)
    sides = {part: [s for s, of in samples.items() if of[0].part == part] for part in _PARTS[1:]}
    held = {sample for side in sides.values() for sample in side}
    if len(samples) - len(held) < MIN_SAMPLES - 1:
        held, sides = set(), {"val": [], "test": []}
    if len(samples) < MIN_SAMPLES:
        raise UsageError(f"training needs at least 3 labelled samples, and found {len(samples)}")
    free = _dealt([of for sample, of in samples.items() if sample not in held])
    tenth = max(1, len(free) // 10)
    test, tune = (sides["test"], sides["val"]) if sides["test"] else (sides["val"], [])
    if not tune:
        tune, free = free[:tenth], free[tenth:]
    if not test:
        test, free = free[:tenth], free[tenth:]
    return Split(*([photo for s in side for photo in samples[s]] for side in (free, tune, test)))


def _dealt(samples: list[list[LabelledPhoto]]) -> list[str]:
    """In an order of which any start has each plot score in proportion."""
    by_score = defaultdict(list)
    for photos in samples:
        by_score[photos[0].score_class].append(photos[0].sample)
    spread = [((n + 0.5) / len(of), name) for of in by_score.values() for n, name in enumerate(of)]
    return [name for _, name in sorted(spread, key=lambda place: place[0])]
