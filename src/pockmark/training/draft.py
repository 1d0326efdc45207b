"""A bundle's manifest before it is calibrated, and its last files after."""

from collections.abc import Sequence

from pockmark.assays import Assay
from pockmark.evaluation.scores import score_photos
from pockmark.inputs.bundle import CARD_FILE, TRAINED_ON_FILE, Bundle, fingerprint, write_manifest
from pockmark.labels.labelset import LabelledPhoto
from pockmark.schema.manifest import Manifest, NetworkSpec, Role, Training, WorkingScale
from pockmark.training import plan
from pockmark.training.card import model_card
from pockmark.training.organs import organ_confidence
from pockmark.training.quality_limits import NO_LIMIT, without_limits


def draft_manifest(
    name: str,
    assay: Assay,
    classes: Sequence[str],
    specs: dict[Role, NetworkSpec],
    *,
    size_px: float,
    photos: list[LabelledPhoto],
    training: Training,
) -> Manifest:
    detector = specs.get("detector")
    mm_per_px = plan.mm_per_px(photos, size_px) if detector else None
    marks_are_subject = assay.organ_noun is None
    draft = Manifest(
        name=name,
        assay=assay.name,
        classes=tuple(classes),
        segmenter=specs.get("segmenter"),
        detector=detector,
        scorer=specs.get("scorer"),
        working_scale=WorkingScale(
            organ_size_px=size_px,
            mm_per_px=mm_per_px,
            max_enlargement=NO_LIMIT,
            mark_size_px=plan.mark_size_px(photos, size_px) if marks_are_subject else None,
        ),
        overlap_px=plan.overlap_px(photos, size_px, detector.side_px) if detector else 0,
        confidence=0.25,
        organ_confidence=organ_confidence(assay),
        max_blur_px=NO_LIMIT,
        training=training,
    )
    return without_limits(draft)


def finish_bundle(bundle: Bundle, test: list[LabelledPhoto], seen: list[str]) -> None:
    """Scores it on photos that it has not seen, and lists the hashes of those that it has."""
    scores = score_photos(bundle, test) if test else {}
    manifest = bundle.manifest.model_copy(update={"scores": scores})
    write_manifest(bundle.folder, manifest)
    (bundle.folder / CARD_FILE).write_text(model_card(manifest), encoding="utf-8")
    listing = sorted({fingerprint(sha256) + "\n" for sha256 in seen})
    (bundle.folder / TRAINED_ON_FILE).write_text("".join(listing))
