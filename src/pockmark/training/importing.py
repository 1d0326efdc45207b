"""A bundle around networks that were trained elsewhere."""

import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path

from pockmark.assays import Assay
from pockmark.errors import UsageError
from pockmark.evaluation.scores import score_photos
from pockmark.inputs.bundle import Bundle, load_bundle, network_path
from pockmark.labels.labelset import LabelledPhoto, LabelSet
from pockmark.pipeline.segment import typical_size_px
from pockmark.schema.manifest import NetworkSpec, Role, Training
from pockmark.training.calibrate import calibrate, changed
from pockmark.training.draft import draft_manifest, finish_bundle
from pockmark.training.organs import OrganFinder
from pockmark.training.quality_limits import UNMEASURED_LIMITS, with_limits
from pockmark.training.staging import bundle_name, fresh_folder, staged
from pockmark.training.ultralytics_import import Foreign

log = logging.getLogger(__name__)

# The root of the area of a 3 : 2 photo that just fits one tile, as ultralytics would show it.
_PHOTO_IN_A_TILE = 0.77
_CALIBRATION_S = 60


@dataclass(frozen=True)
class Import:
    assay: Assay
    classes: list[str]
    detector: Foreign
    segmenter: Foreign | Bundle | None
    organ_size_px: float | None
    labels: LabelSet | None
    credit: str


def import_bundle(job: Import, out: Path, *, overwrite: bool) -> Bundle:
    with staged(out, "import", overwrite=overwrite) as work:
        folder = fresh_folder(work / "finished")
        specs: dict[Role, NetworkSpec] = {"detector": _keep(job.detector, "detector", folder)}
        if job.segmenter:
            specs["segmenter"] = _keep(job.segmenter, "segmenter", folder)
        tune, test = _halves(job, folder)
        counts = {"train": 0, "tune": len(tune), "test": len(test)}
        training = Training(data=job.credit, rendered=False, photos=counts, examples={})

        def at_size(size_px: float) -> Bundle:
            name, settings = bundle_name(out.name), {"photos": tune, "training": training}
            draft = draft_manifest(name, job.assay, job.classes, specs, size_px=size_px, **settings)  # type: ignore[arg-type]
            return Bundle(folder, draft, "")

        if tune:
            sizes = [job.organ_size_px] if job.organ_size_px else _sizes_to_try(job, tune)
            best = max(map(at_size, sizes), key=lambda bundle: _map50(bundle, tune[:12]))
            bundle = calibrate(folder, best.manifest, tune, test, seconds=_CALIBRATION_S)
        else:
            bundle = _uncalibrated(
                at_size(job.organ_size_px or _PHOTO_IN_A_TILE * job.detector.side_px)
            )
        finish_bundle(bundle, test, [photo.sha256 for photo in tune])
    return load_bundle(out)


def _keep(network: Foreign | Bundle, role: Role, folder: Path) -> NetworkSpec:
    if isinstance(network, Bundle):
        network_path(folder, role).write_bytes(network.onnx(role))
        return network.spec(role)
    network_path(folder, role).write_bytes(network.onnx)
    return NetworkSpec(
        architecture="imported" + "-seg" * network.outlines,
        side_px=network.side_px,
        class_count=len(network.classes),
        batched=network.batched,
        sha256=hashlib.sha256(network.onnx).hexdigest(),
    )


def _halves(job: Import, folder: Path) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """Half of the samples choose the settings, and the others score them."""
    if job.labels is None:
        return [], []
    onnx = network_path(folder, "segmenter").read_bytes() if job.segmenter else None
    photos = OrganFinder(job.assay, onnx).fill_in(job.labels.photos)
    photos = sorted((photo for photo in photos if photo.organs), key=lambda photo: photo.sha256)
    tuning = set(list(dict.fromkeys(photo.sample for photo in photos))[::2])
    if not any(photo.marks for photo in photos if photo.sample in tuning):
        raise UsageError("too few of the labelled photos have both an organ and marks")
    return [p for p in photos if p.sample in tuning], [p for p in photos if p.sample not in tuning]


def _sizes_to_try(job: Import, photos: list[LabelledPhoto]) -> list[float]:
    """From the photos' own scale down to an organ that is small in one tile."""
    sizes = [float(round(typical_size_px(photos[0].organs)))]
    while sizes[-1] > 0.35 * job.detector.side_px:
        sizes.append(round(sizes[-1] / 2**0.5))
    return sizes[::-1]


def _map50(bundle: Bundle, photos: list[LabelledPhoto]) -> float:
    score = score_photos(bundle, photos).get("map50", 0)
    log.info(
        "mAP50 %.3f at an organ size of %g px", score, bundle.manifest.working_scale.organ_size_px
    )
    return round(score, 2)  # of sizes that do as well, the smallest is the fastest


def _uncalibrated(bundle: Bundle) -> Bundle:
    overlap_px = bundle.manifest.tile_px // 40 * 8  # a fifth, as in SAHI
    limited = replace(bundle, manifest=with_limits(bundle.manifest, UNMEASURED_LIMITS))
    return changed(limited, overlap_px=overlap_px)
