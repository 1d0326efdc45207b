"""Reviewed photos as labels that `pockmark train` and other programs read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from pockmark.errors import UsageError
from pockmark.labels.classes import ORGAN
from pockmark.labels.coco import COCO_FILE, as_coco
from pockmark.labels.entries import Label
from pockmark.pipeline.shape import Shape
from pockmark.report.picture import shape_of
from pockmark.schema.result import Mark
from pockmark.store.catalogue import list_results
from pockmark.store.corrections import is_whole_photo
from pockmark.store.store import Store


@dataclass(frozen=True)
class TrainingSet:
    results: list[dict[str, Any]]
    classes: list[str]
    unreviewed: int

    @classmethod
    def of(cls, store: Store, versions: list[str], *, unreviewed: bool) -> "TrainingSet":
        chosen: dict[str, dict[str, Any]] = {}
        for result in list_results(store, versions, only_accepted=not unreviewed):
            capture = result["capture"]
            is_taken = chosen.get(capture["sha256"], {}).get("review") == "accepted"
            if result["status"] == "ok" and not capture["set_aside"] and not is_taken:
                chosen[capture["sha256"]] = result
        if not chosen:
            raise UsageError(
                "no photo has been accepted: review some in `pockmark web`, "
                "or export the model's own marks with --unreviewed"
            )
        results = list(chosen.values())
        if len(assays := {result["model"]["assay"] for result in results}) > 1:
            raise UsageError(
                f"the photos are labelled for {' and '.join(sorted(assays))}: see --model"
            )
        classes = [name for result in results for name in result["model"]["classes"]]
        classes = [] if assays == {"plot-score"} else list(dict.fromkeys(classes))
        return cls(results, [*classes, ORGAN], sum(r["review"] != "accepted" for r in results))

    def coco(self, *, in_store: bool) -> dict[str, Any]:
        """With `in_store`, its photos are named by their paths within the store."""
        photos = []
        for result in self.results:
            path = result["capture"]["file"] if in_store else f"images/{_file_name(result)}"
            image = {"file_name": path, "width": result["width"], "height": result["height"]}
            scale = result["options"].get("mm_per_px") or result.get("mm_per_px")
            fields = {"sample": _sample(result), "mm_per_px": scale, "score": result.get("score")}
            photos.append((image | {k: v for k, v in fields.items() if v}, list(_labels(result))))
        told = (
            f"{self.unreviewed} photos are model-labelled, and the others"
            if self.unreviewed
            else "All"
        )
        return as_coco(photos, self.classes, {"description": f"{told} were accepted in review."})

    def files(self, store: Store, format: str) -> Iterator[tuple[str, bytes]]:
        """Each file of the set's folder."""
        for result in self.results:
            name = _file_name(result)
            yield f"images/{name}", store.photo(result["capture"]["file"])
            if format == "yolo":
                yield f"labels/{Path(name).stem}.txt", self._yolo_rows(result).encode()
        if format == "coco":
            yield COCO_FILE, json.dumps(self.coco(in_store=False)).encode()
        else:
            settings = {"train": "images", "val": "images", "names": dict(enumerate(self.classes))}
            yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True).encode()
        if scored := [result for result in self.results if result.get("score")]:
            rows = "".join(f"{_file_name(r)},{_sample(r)},{r['score']}\n" for r in scored)
            yield "scores.csv", f"photo,plot,score\n{rows}".encode()

    def _yolo_rows(self, result: dict[str, Any]) -> str:
        """ultralytics takes no mixture of boxes and outlines, so a box may become its corners."""
        rows, size_wh = [], (result["width"], result["height"])
        for label in _labels(result):
            shares = label.shape.outline / size_wh
            box = [*shares.mean(axis=0), *np.ptp(shares, axis=0)]
            values = box if result["model"]["assay"] == "canopy" else shares.ravel()
            rows.append(
                " ".join([str(self.classes.index(label.name)), *(f"{v:.6f}" for v in values)])
            )
        return "".join(row + "\n" for row in rows)


def _labels(result: dict[str, Any]) -> Iterator[Label]:
    for organ in result["organs"]:
        if not is_whole_photo(organ, result):
            yield Label(ORGAN, "outline", Shape(np.array(organ["outline"])))
    for mark in result["marks"]:
        yield Label(
            mark["class"], "outline" if "outline" in mark else "box", shape_of(Mark(**mark))
        )


def _safe(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:40]


def _sample(result: dict[str, Any]) -> str:
    if not result["sample"]:
        return str(result["capture"]["id"][:12])
    return "_".join(
        _safe(result[part]) for part in ("trial", "replication", "sample") if result[part]
    )


def _file_name(result: dict[str, Any]) -> str:
    """Sections share the start of their name, and what follows a `~` only keeps files apart."""
    capture = result["capture"]
    suffix = PurePosixPath(capture["file"]).suffix or ".jpg"
    return (
        f"{_sample(result)} {_safe(result['section'] or '')}".strip()
        + f"~{capture['id'][:8]}{suffix}"
    )
