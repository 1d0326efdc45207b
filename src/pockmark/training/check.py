"""`train --check`: what a set holds, what is wrong with it, and what a full run would do."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pockmark.inputs.files import DRAWN_SUFFIX, read_photo
from pockmark.labels.labelset import LabelledPhoto, LabelSet, by_plot
from pockmark.labels.split import MIN_SAMPLES, split_by_sample
from pockmark.report.picture import Drawing
from pockmark.training import plan
from pockmark.training.organs import OrganFinder

_PREVIEWS = 12
_PREVIEW_PX = 2048


def check(labels: LabelSet, recipe: plan.Recipe, previews: Path) -> dict[str, Any]:
    source, photos = plan.segmenter_source(labels, recipe), labels.photos
    if source in ("whole photo", "bundle"):
        segmenter = recipe.start.onnx("segmenter") if recipe.start and source == "bundle" else None
        photos = OrganFinder(recipe.assay, segmenter).fill_in(photos)
    samples = len({photo.sample for photo in photos})
    split = vars(split_by_sample(photos)) if samples >= MIN_SAMPLES else {}
    size_px = plan.working_size_px(split.get("train", photos), recipe)
    classes = dict.fromkeys(labels.classes, 0) | labels.marks_found
    if not recipe.assay.has_marks:
        classes |= Counter(labels.classes[views[0].score_class or 0] for views in by_plot(photos))
    return {
        "photos": labels.photos_found,
        "marks": labels.marks_found.total(),
        "classes": classes,
        "formats": labels.formats,
        "usable_photos": len(photos),
        "usable_marks": sum(len(photo.marks) for photo in photos),
        "samples": samples,
        "organs": sum(len(photo.organs) for photo in labels.photos),
        "problems": [asdict(problem) for problem in labels.problems],
        "notes": labels.notes,
        "needs": plan.needs(labels, recipe),
        "plan": {
            "segmenter": source,
            "networks": recipe.architectures,
            "minutes": recipe.minutes,
            "organ_size_px": size_px,
            "overlap_px": plan.overlap_px(split.get("train", photos), size_px) if size_px else None,
            "split": {part: len(of) for part, of in split.items()},
        },
        "previews": _draw_previews(photos, labels, previews),
    }


def _draw_previews(photos: list[LabelledPhoto], labels: LabelSet, folder: Path) -> list[str]:
    """Those with a problem first, then some from the busiest to the cleanest."""
    troubled = {problem.file for problem in labels.problems}
    by_marks = sorted(photos, key=lambda photo: -len(photo.marks))
    chosen = [photo for photo in by_marks if photo.name in troubled][: _PREVIEWS // 2]
    chosen += by_marks[:: max(1, len(photos) // (_PREVIEWS - len(chosen)))]
    paths = []
    for photo in list({photo.name: photo for photo in chosen}.values())[:_PREVIEWS]:
        drawing = Drawing(read_photo(photo.path), labels.classes, _PREVIEW_PX)
        for organ in photo.organs:
            drawing.organ(organ.outline)
        for mark, class_id in zip(photo.marks, photo.mark_classes, strict=True):
            drawing.mark(mark.outline, labels.classes[class_id])
        counts = Counter(labels.classes[class_id] for class_id in photo.mark_classes)
        score = "" if photo.score_class is None else f"score {labels.classes[photo.score_class]}"
        drawing.caption(counts, [score, photo.name])
        path = folder / (photo.name.replace("/", " ") + DRAWN_SUFFIX)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(drawing.jpeg())
        paths.append(str(path))
    return paths
