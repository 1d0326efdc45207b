"""From labelled photos to a bundle."""

import hashlib
import json
import logging
import math
import re
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from pockmark.build.calibrate import NO_LIMIT, calibrate, score
from pockmark.build.card import model_card
from pockmark.build.collages import make_collages
from pockmark.build.examples import FrameExamples, TileExamples
from pockmark.build.export import export, load_weights
from pockmark.build.fit import Examples, fit
from pockmark.build.labels import LabelledPhoto, read_labels, split_by_sample
from pockmark.build.networks import make_network
from pockmark.build.patches import frame_patch, organ_patches
from pockmark.build.ranges import store_ranges
from pockmark.bundle import CARD_FILE, Bundle, load_bundle, network_path, write_manifest
from pockmark.errors import UsageError
from pockmark.manifest import (
    NAME_PATTERN,
    Assay,
    Manifest,
    NetworkSpec,
    Role,
    Training,
    WorkingScale,
)
from pockmark.pipeline.segment import typical_size_px

log = logging.getLogger(__name__)

_TILE_PX = 384
_SEGMENTER_PX = 256
_CROP_PX = {"holes": 192, "lesions": 256}
_MEDIAN_MARK_PX = 24
_MAX_TUNING_PHOTOS = 150


@dataclass(frozen=True)
class Recipe:
    assay: Assay
    minutes: float
    segmenter_minutes: float
    network: str | None = None
    organ_size_px: float | None = None
    start: str | None = None
    credit: str = ""


def train(data: list[Path], out: Path, recipe: Recipe) -> Bundle:
    """Works in a folder beside `out`, so a killed run leaves no half bundle and can go on."""
    out = out.resolve()
    start = load_bundle(recipe.start) if recipe.start else None
    architecture = _check_call(out, recipe, start)
    labels = read_labels(*data)
    split = split_by_sample(labels.photos)
    size_px = recipe.organ_size_px or _organ_size_px(split.train, start)
    fine, tune, test = (_fine_enough(photos, size_px, part) for part, photos in vars(split).items())
    work = _work_folder(out, recipe, labels.photos)
    trainer = _Trainer(work, start)

    if start and not recipe.segmenter_minutes:
        segmenter = trainer.keep("segmenter", start)
    else:
        frames = [frame_patch(photo, trainer.patches) for photo in split.train]
        # A root's outline may be only a section of it, which cannot be cut out.
        if recipe.assay == "lesions":
            frames += make_collages(frames, trainer.patches, count=2 * len(frames))
        segmenter = trainer.train(
            "segmenter",
            "yolo11n-seg",
            1,
            FrameExamples(frames),
            recipe.segmenter_minutes,
            _SEGMENTER_PX,
        )
    patches = [patch for photo in fine for patch in organ_patches(photo, trainer.patches, size_px)]
    tiles = TileExamples(patches, outlines=recipe.assay == "lesions")
    detector = trainer.train(
        "detector", architecture, len(labels.classes), tiles, recipe.minutes, _CROP_PX[recipe.assay]
    )

    tune = sorted(tune, key=lambda photo: hashlib.sha256(photo.sample.encode()).digest())
    tune = tune[:_MAX_TUNING_PHOTOS]
    draft = Manifest(
        name=out.name,
        assay=recipe.assay,
        classes=tuple(labels.classes),
        segmenter=segmenter,
        detector=detector,
        working_scale=WorkingScale(
            organ_size_px=size_px, mm_per_px=_mm_per_px(fine, size_px), max_enlargement=NO_LIMIT
        ),
        overlap_px=_overlap_px(fine, size_px),
        confidence=0.25,
        organ_confidence=0.5,
        max_blur_px=NO_LIMIT,
        training=Training(
            data=recipe.credit or "The owner's own labelled photos.",
            rendered=labels.rendered,
            photos={"train": len(split.train), "tune": len(tune), "test": len(test)},
            examples=trainer.seen,
        ),
    )
    trial = calibrate(trainer.bundle, draft, tune)
    manifest = trial.manifest.model_copy(update={"scores": score(trial, test)})
    write_manifest(trainer.bundle, manifest)
    (trainer.bundle / CARD_FILE).write_text(model_card(manifest), encoding="utf-8")
    trainer.bundle.rename(out)
    shutil.rmtree(work)
    return load_bundle(out)


class _Trainer:
    """Puts trained networks into the bundle that is being made."""

    def __init__(self, work: Path, start: Bundle | None) -> None:
        self._work, self._start = work, start
        self.patches, self.bundle = work / "patches", work / "bundle"
        self.seen: dict[str, int] = {}
        for folder in (self.patches, self.bundle):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()

    def keep(self, role: Role, bundle: Bundle) -> NetworkSpec:
        network_path(self.bundle, role).write_bytes(bundle.onnx(role))
        self.seen[role] = bundle.manifest.training.examples.get(role, 0)
        return bundle.spec(role).model_copy(update={"cpu_precision": "fp32"})

    def train(
        self,
        role: Role,
        architecture: str,
        class_count: int,
        examples: Examples,
        minutes: float,
        crop_px: int,
    ) -> NetworkSpec:
        side_px = _SEGMENTER_PX if role == "segmenter" else _TILE_PX
        rng = np.random.default_rng(0)
        images = np.stack([examples(rng, side_px).rgb for _ in range(96)])
        torch.manual_seed(0)
        network = make_network(architecture, class_count)
        known = self._start.spec(role) if self._start else None
        if self._start and known:
            if (known.architecture, known.class_count) != (architecture, class_count):
                raise UsageError(
                    f"--from has a {known.architecture} {role} of {known.class_count} classes, "
                    f"and this run needs a {architecture} of {class_count}"
                )
            saved = network_path(self._start.folder, role)
            load_weights(network, saved, torch.from_numpy(images[:32]))
        log.info("Training the %s, %s, for %g minutes", role, architecture, minutes)
        checkpoint, path = self._work / f"{role}.pt", network_path(self.bundle, role)
        self.seen[role] = fit(
            network,
            examples,
            minutes=minutes,
            crop_px=crop_px,
            side_px=side_px,
            checkpoint=checkpoint,
        )
        export(network, side_px, path)
        store_ranges(path, images)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        return NetworkSpec(
            architecture=architecture, side_px=side_px, class_count=class_count, sha256=digest
        )


def _check_call(out: Path, recipe: Recipe, start: Bundle | None) -> str:
    """Refuses now what would fail after hours. Returns the detector's architecture."""
    if out.exists():
        raise UsageError(f"{out} exists, and is never overwritten: choose another --out")
    if not re.fullmatch(NAME_PATTERN, out.name):
        raise UsageError(
            f"{out.name!r} cannot name a bundle: use letters, digits, '.', '_' and '-'"
        )
    if not recipe.segmenter_minutes and not start:
        raise UsageError("--segmenter-minutes 0 needs --from, a bundle to take the segmenter from")
    ending = "-seg" if recipe.assay == "lesions" else ""
    architecture = recipe.network or f"yolo12n-trimmed{ending}"
    if architecture.endswith("-seg") != bool(ending):
        raise UsageError(
            f"{architecture} does not suit {recipe.assay}: only lesions take a -seg network"
        )
    make_network(architecture, 1)
    return architecture


def _work_folder(out: Path, recipe: Recipe, photos: list[LabelledPhoto]) -> Path:
    """Checkpoints are taken up only by the same call on the same photos."""
    work = out.with_name(f"{out.name}.training")
    listing = "".join(f"{photo.path.name}{len(photo.marks)}" for photo in photos)
    call = json.dumps([asdict(recipe), hashlib.sha256(ascii(listing).encode()).hexdigest()])
    record = work / "call.json"
    if record.exists() and record.read_text() != call:
        raise UsageError(f"{work} holds a run with other data or options: delete it to start again")
    work.mkdir(parents=True, exist_ok=True)
    record.write_text(call)
    return work


def _fine_enough(photos: list[LabelledPhoto], size_px: float, part: str) -> list[LabelledPhoto]:
    """The photos that show marks well enough to teach or to test the detector."""
    fine = [
        photo for photo in photos if photo.organs and typical_size_px(photo.organs) > 0.5 * size_px
    ]
    if len(fine) < len(photos):
        left = len(photos) - len(fine)
        log.info(
            "%s: %d photos are coarse or have no organ, so the detector skips them", part, left
        )
    if not fine:
        raise UsageError(f"no {part} photo has an outlined organ of over {size_px / 2:.0f} px")
    return fine


def _relative_mark_sides(photos: list[LabelledPhoto]) -> list[float]:
    """Each mark's longer side, as a share of its photo's organ size."""
    sides = [
        side
        for photo in photos
        if photo.organs
        for side in (photo.xyxy[:, 2:] - photo.xyxy[:, :2]).max(axis=1)
        / typical_size_px(photo.organs)
    ]
    if not sides:
        raise UsageError("no training photo has both a mark and an outlined organ")
    return sides


def _organ_size_px(photos: list[LabelledPhoto], start: Bundle | None) -> float:
    if start:
        return start.manifest.working_scale.organ_size_px
    usual_px = float(np.median([typical_size_px(p.organs) for p in photos if p.organs] or [0]))
    return round(min(_MEDIAN_MARK_PX / float(np.median(_relative_mark_sides(photos))), usual_px))


def _overlap_px(photos: list[LabelledPhoto], size_px: float) -> int:
    """Nine marks in ten fit whole. Larger ones are stitched."""
    side_px = np.percentile(_relative_mark_sides(photos), 90) * size_px
    return int(np.clip(8 * math.ceil(side_px / 8 + 0.75), 32, _TILE_PX // 4))


def _mm_per_px(photos: list[LabelledPhoto], size_px: float) -> float | None:
    known = [p.mm_per_px * typical_size_px(p.organs) / size_px for p in photos if p.mm_per_px]
    return round(float(np.median(known)), 4) if known else None
