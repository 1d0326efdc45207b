"""From labelled photos to a bundle, or to several that share a split and a segmenter."""

import hashlib
import logging
import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pockmark.errors import UsageError
from pockmark.inputs.bundle import Bundle, load_bundle, network_path
from pockmark.labels.labelset import LabelledPhoto, LabelSet, by_plot
from pockmark.labels.split import Split, split_by_sample
from pockmark.pipeline.segment import typical_size_px
from pockmark.schema.manifest import Role, Training, draws_a_map, draws_outlines
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map
from pockmark.training import plan
from pockmark.training.architectures import SEGMENTER, family_of, shares_weights
from pockmark.training.calibrate import calibrate
from pockmark.training.collages import make_collages, other_subjects, rendered_plots
from pockmark.training.comparison import write_comparison
from pockmark.training.draft import draft_manifest, finish_bundle
from pockmark.training.examples import (
    HEAP_PX,
    Examples,
    Form,
    FrameExamples,
    PlotExamples,
    TileExamples,
)
from pockmark.training.fit import Budget
from pockmark.training.networks import Job, Start, Trained, train_network
from pockmark.training.organs import OrganFinder
from pockmark.training.patches import frame_patch, organ_patches, plot_patches
from pockmark.training.staging import bundle_name, fresh_folder, staged

log = logging.getLogger(__name__)

# Of the time budget.
_SEGMENTER_SHARE, _CALIBRATION_SHARE, _LEAST_SHARE = 0.15, 0.15, 0.3
_MAX_CALIBRATION_MINUTES = 3


def train(
    labels: LabelSet, out: Path, recipe: plan.Recipe, *, overwrite: bool, started: float
) -> list[Bundle]:
    """`started` is when the time budget began, by the monotonic clock."""
    if wants := plan.needs(labels, recipe):
        raise UsageError(f"training needs {'; and '.join(wants)}")
    several = len(recipe.architectures) > 1
    with staged(out, _call(labels, recipe), overwrite=overwrite) as work:
        run = _Run(labels, recipe, work, started + 60 * recipe.minutes)
        run.prepare()
        for index, architecture in enumerate(recipe.architectures):
            name = bundle_name(f"{out.name}-{architecture}" if several else out.name)
            folder = work / "finished" / (architecture if several else "")
            if not folder.exists():
                made = run.make_bundle(name, architecture, len(recipe.architectures) - index)
                folder.parent.mkdir(exist_ok=True)
                made.rename(folder)
        if several:
            bundles = [load_bundle(work / "finished" / name) for name in recipe.architectures]
            write_comparison(work / "finished", bundles, run.split.test)
    return [load_bundle(out / (name if several else "")) for name in recipe.architectures]


def _call(labels: LabelSet, recipe: plan.Recipe) -> str:
    """All that a checkpoint depends on. The time budget may change between tries."""
    listing = [(p.sha256, p.xyxy.tolist(), p.mark_classes, p.score_class) for p in labels.photos]
    options = (recipe.assay.name, recipe.architectures, recipe.organ_size_px, recipe.backbone)
    sources = (plan.segmenter_source(labels, recipe), recipe.start and recipe.start.digest)
    return hashlib.sha256(ascii([listing, labels.classes, options, sources]).encode()).hexdigest()


@dataclass
class _Run:
    labels: LabelSet
    recipe: plan.Recipe
    work: Path
    deadline: float

    def prepare(self) -> None:
        """Everything that the bundles share: the segmenter, the split and the examples."""
        assay = self.recipe.assay
        self._patches, self._shared = (fresh_folder(self.work / n) for n in ("patches", "shared"))
        split = split_by_sample(self.labels.photos)
        self._segmenter = self._make_segmenter(split.train)
        onnx = network_path(self._shared, "segmenter").read_bytes() if self._segmenter else None
        finder = OrganFinder(assay, onnx)
        self.split = Split(*map(finder.fill_in, vars(split).values()))
        size_px = plan.working_size_px(self.split.train, self.recipe)
        if size_px is None:
            raise UsageError("no training photo has both a mark and an organ")
        self._size_px = size_px
        self.split = Split(*(self._fine_enough(of, part) for part, of in vars(self.split).items()))
        self._trained_on = [photo.sha256 for photo in (*split.train, *split.tune)]
        if not assay.has_marks:
            cut_plot = partial(plot_patches, folder=self._patches, find_roots=finder)
            plots = by_plot(self.split.train)
            views = list(ordered_map(cut_plot, plots, usable_cores()))
            self._plots = PlotExamples(views, [photos[0].score_class or 0 for photos in plots])
            return
        cut = ordered_map(
            lambda photo: organ_patches(photo, self._patches, size_px),
            self.split.train,
            usable_cores(),
        )
        self._organ_patches = [patch for patches in cut for patch in patches]

    def make_bundle(self, name: str, architecture: str, bundles_left: int) -> Path:
        recipe, classes = self.recipe, self.labels.classes
        folder, is_plot = fresh_folder(self.work / "bundle"), not recipe.assay.has_marks
        shutil.copytree(self._shared, folder, dirs_exist_ok=True)
        least = _LEAST_SHARE * recipe.minutes / len(recipe.architectures)
        minutes = max((self.deadline - time.monotonic()) / 60 / bundles_left, least)
        reserve = min(_CALIBRATION_SHARE * minutes, _MAX_CALIBRATION_MINUTES)
        role: Role = "scorer" if is_plot else "detector"
        job = Job(
            role,
            architecture,
            len(classes),
            side_px=plan.PLOT_PX if is_plot else plan.TILE_PX,
            crop_px=256 if architecture.endswith("-seg") or recipe.assay.mark_px > 32 else 192,
            budget=Budget(minutes - reserve),
            start=self._start(role, architecture),
            backbone=recipe.backbone,
        )
        trained = {role: train_network(job, self._examples(architecture), self.work, folder)}
        trained |= {"segmenter": self._segmenter} if self._segmenter else {}
        training = Training(
            data=recipe.credit or "The owner's own labelled photos.",
            rendered=self.labels.rendered,
            photos={part: len(photos) for part, photos in vars(self.split).items()},
            examples={role: network.examples for role, network in trained.items()},
        )
        draft = draft_manifest(
            name,
            recipe.assay,
            classes,
            {role: network.spec for role, network in trained.items()},
            size_px=self._size_px,
            photos=self.split.train,
            training=training,
        )
        floor = trained[role].least_confidence
        draft = draft.model_copy(
            update={"least_confidence": floor, "confidence": max(floor, draft.confidence)}
        )
        bundle = calibrate(folder, draft, self.split.tune, self.split.train, seconds=30 * reserve)
        finish_bundle(bundle, self.split.test, self._trained_on)
        return folder

    def _examples(self, architecture: str) -> Examples:
        if not self.recipe.assay.has_marks:
            return self._plots
        form: Form = "outlines" if draws_outlines(architecture) else "boxes"
        form = "map" if draws_a_map(architecture) else form
        return TileExamples(self._organ_patches, form, len(self.labels.classes))

    def _start(self, role: Role, architecture: str) -> Start | None:
        """That of `--from`. Else a shipped mobilenet, which has seen more than a download has."""
        given = Start.of(self.recipe.start, role)
        fits = given and shares_weights(given.architecture, architecture)
        if fits or family_of(architecture) != "mobilenet" or self.recipe.backbone:
            return given
        shipped = load_bundle(self.recipe.assay.shipped_bundle or "leaf-spot")
        starts = (Start.of(shipped, of) for of in (role, "segmenter"))
        return next((s for s in starts if s and shares_weights(s.architecture, architecture)), None)

    def _segmenter_start(self) -> Start | None:
        """That of `--from`, unless it was imported. Else the shipped one of its assay."""
        shipped = load_bundle(self.recipe.assay.shipped_bundle or "weevil-synthetic")
        starts = (Start.of(bundle, "segmenter") for bundle in (self.recipe.start, shipped))
        return next((start for start in starts if start and family_of(start.architecture)), None)

    def _make_segmenter(self, photos: list[LabelledPhoto]) -> Trained | None:
        recipe, source = self.recipe, plan.segmenter_source(self.labels, self.recipe)
        if source == "whole photo":
            return None
        if source == "bundle" and recipe.start:
            log.info("Taking the segmenter of %s", recipe.start.manifest.name)
            network_path(self._shared, "segmenter").write_bytes(recipe.start.onnx("segmenter"))
            spec = recipe.start.spec("segmenter").model_copy(update={"cpu_precision": "fp32"})
            return Trained(spec, recipe.start.manifest.training.examples.get("segmenter", 0))
        if source == "rendered plots":
            log.warning("No root is outlined, so the segmenter learns from rendered plots")
            frames = rendered_plots(self._patches, count=round(min(3 + 2 * recipe.minutes, 60)))
        else:
            # A rendered photo without an outline is an empty bench. A real one may be unfinished.
            outlined = [photo for photo in photos if photo.organs or self.labels.rendered]
            if not any(photo.organs for photo in outlined):
                raise UsageError("no training photo has an outlined organ: outline more of them")
            frames = list(
                ordered_map(lambda p: frame_patch(p, self._patches), outlined, usable_cores())
            )
            # A root's outline may be only a section of it, which cannot be cut out.
            cutouts = frames if recipe.assay.outlines_marks else []
            count = 2 * len(frames) if cutouts else len(frames) // 8
            frames += make_collages(cutouts, self._patches, count=min(count, 1000))
            frames += other_subjects(frames, self._patches, count=min(len(frames) // 12, 100))
        is_plot = not recipe.assay.has_marks
        side_px = HEAP_PX if is_plot else 256
        budget = Budget(recipe.segmenter_minutes or recipe.minutes * _SEGMENTER_SHARE)
        start = self._segmenter_start()
        architecture = start.architecture if start else SEGMENTER
        job = Job("segmenter", architecture, 1, side_px, 256, budget, start)
        return train_network(job, FrameExamples(frames, heaps=is_plot), self.work, self._shared)

    def _fine_enough(self, photos: list[LabelledPhoto], part: str) -> list[LabelledPhoto]:
        """The photos that show marks well enough to teach or to test the detector."""
        fine = []
        for photo in photos:
            if not photo.organs:
                fault = "no organ is outlined or found in it"
            elif self.recipe.assay.has_marks and typical_size_px(photo.organs) < self._size_px / 2:
                fault = "it has under half of the working scale"
            else:
                fine.append(photo)
                continue
            if not self.labels.rendered:
                log.warning("%s: %s, so its marks are not used", photo.name, fault)
        if not fine:
            raise UsageError(
                f"no {part} photo has an organ of over {self._size_px / 2:.0f} px: "
                "outline them, or see --organ-size and --whole-photo"
            )
        return fine
