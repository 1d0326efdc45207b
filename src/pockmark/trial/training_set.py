"""Reviewed photos as labels that `pockmark train` and other programs read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from pockmark.assays import Assay, assay_named
from pockmark.assays.annotation import Annotation
from pockmark.errors import UsageError
from pockmark.labels.classes import ORGAN
from pockmark.labels.coco import COCO_FILE, as_coco
from pockmark.labels.entries import Label
from pockmark.pipeline.shape import Shape
from pockmark.report.output import opened
from pockmark.report.picture import shape_of
from pockmark.store.records import Photo
from pockmark.store.results import Listed, list_results
from pockmark.store.store import Store
from pockmark.store.versions import stored_versions


@dataclass(frozen=True)
class TrainingSet:
    store: Store
    photos: list[Listed]
    assay: Assay
    classes: list[str]

    @classmethod
    def of(cls, store: Store, model: str | None, *, unreviewed: bool = False) -> "TrainingSet":
        """Takes the accepted photos, and with `unreviewed` one model's own marks on the others."""
        versions, chosen = stored_versions(store, model), dict[str | None, Listed]()
        if unreviewed and len(versions) > 1:
            held = ", ".join(map(str, versions))
            raise UsageError(f"the store has results from {held}: name one with --model")
        keys, show = [version.key for version in versions], "all" if unreviewed else "reviewed"
        for listed in list_results(store, keys, show=show):
            sha256, is_wanted = listed.standing.photo.sha256, unreviewed or listed.standing.accepted
            is_taken = sha256 in chosen and chosen[sha256].standing.accepted
            if is_wanted and listed.is_current and listed.result.status == "ok" and not is_taken:
                chosen[sha256] = listed
        if not (photos := list(chosen.values())):
            raise UsageError(
                "no photo has been accepted: review some in `pockmark web`, "
                "or export the model's own marks with --unreviewed"
            )
        assay, *others = sorted({listed.result.model.assay for listed in photos})
        if others:
            raise UsageError(f"the photos are labelled for {assay} and {others[0]}: see --model")
        classes = dict.fromkeys(name for listed in photos for name in listed.result.counts or {})
        return cls(store, photos, assay_named(assay), [*classes, ORGAN])

    @property
    def unreviewed(self) -> int:
        return sum(not listed.standing.accepted for listed in self.photos)

    def coco(self, *, in_store: bool) -> dict[str, Any]:
        """With `in_store`, its photos are named by their paths within the store."""
        photos = []
        for listed in self.photos:
            photo, result, scale = listed.standing.photo, listed.result, listed.standing.mm_per_px
            path = photo.file if in_store else f"images/{_file_name(photo)}"
            image = {"file_name": path, "width": result.width, "height": result.height}
            fields = {"sample": _sample(photo), "mm_per_px": scale, "score": result.score}
            photos.append((image | {k: v for k, v in fields.items() if v}, self._labels(listed)))
        count = self.unreviewed
        told = f"{count} photos are model-labelled, and the others" if count else "All"
        return as_coco(photos, self.classes, {"description": f"{told} were accepted in review."})

    def write(self, format: str, folder: Path | None) -> None:
        if folder is None or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
            raise UsageError(f"{format} needs --out, a new folder for the photos and their labels")
        for name, data in self.files(format):
            with opened(folder / name) as file:
                file.write(data)

    def files(self, format: str) -> Iterator[tuple[str, bytes]]:
        """Yields each file of the set's folder."""
        scores = []
        for listed in self.photos:
            name = _file_name(photo := listed.standing.photo)
            yield f"images/{name}", self.store.photo(photo.file or "")
            if format == "yolo":
                yield f"labels/{Path(name).stem}.txt", self._yolo_rows(listed).encode()
            if listed.result.score:
                scores.append(f"{name},{_sample(photo)},{listed.result.score}\n")
        if format == "coco":
            yield COCO_FILE, json.dumps(self.coco(in_store=False)).encode()
        else:
            settings = {"train": "images", "val": "images", "names": dict(enumerate(self.classes))}
            yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True).encode()
        if scores:
            yield "scores.csv", "".join(["photo,plot,score\n", *scores]).encode()

    def _labels(self, listed: Listed) -> list[Label]:
        result = listed.result
        organs = [own for own in Annotation.of(result).organs if not own.is_whole(result.size_wh)]
        kind: Any = "outline" if self.assay.outlines_marks else "box"
        return [
            *(Label(ORGAN, "outline", Shape(np.array(organ.outline))) for organ in organs),
            *(Label(mark.name, kind, shape_of(mark)) for mark in result.marks),
        ]

    def _yolo_rows(self, listed: Listed) -> str:
        """ultralytics takes no mixture of boxes and outlines, so a box may become its corners."""
        rows = []
        for label in self._labels(listed):
            shares = label.shape.outline / listed.result.size_wh
            box = [*shares.mean(axis=0), *np.ptp(shares, axis=0)]
            values = (
                f"{value:.6f}" for value in (shares.ravel() if self.assay.organ_noun else box)
            )
            rows.append(f"{self.classes.index(label.name)} {' '.join(values)}\n")
        return "".join(rows)


def _safe(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:40]


def _sample(photo: Photo) -> str:
    if not photo.sample:
        return photo.id[:12]
    return "_".join(_safe(part) for part in (photo.trial, photo.replication, photo.sample) if part)


def _file_name(photo: Photo) -> str:
    """Sections share the start of their name, and what follows a `~` only keeps files apart."""
    name = f"{_sample(photo)} {_safe(photo.section or '')}".strip()
    return f"{name}~{photo.id[:8]}{PurePosixPath(photo.file or '').suffix or '.jpg'}"
