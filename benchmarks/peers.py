"""Runs SAHI or supervision, in their own environment, and prints its times and marks as JSON.

peers.py installed|fastest|supervision MODEL PHOTO...
"""

import json
import os
import sys
import tempfile
import time

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")

import cv2
import numpy as np
import sahi
import supervision
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline.boxes import suppress
from pockmark.pipeline.detect import SAME_MARK_IOU
from pockmark.runtimes.openvino_runtime import load_network

SLICE = {"slice_height": 384, "slice_width": 384, "verbose": 0}


class OurDetector(DetectionModel):
    """Our weights at our precision on all cores, which is faster than any backend of SAHI's own."""

    def load_model(self):
        bundle = load_bundle(self.model_path)
        self.model, self.names = load_network(bundle, "detector"), bundle.manifest.classes

    def perform_batch_inference(self, images):
        self._original_predictions = self.model(images)["detections"]

    def convert_original_predictions(self, shift_amount, full_shape):
        self._object_prediction_list_per_image = []
        for rows, shift, shape in zip(
            self._original_predictions, shift_amount, full_shape, strict=True
        ):
            rows = rows[rows[:, 4] >= self.confidence_threshold]
            rows = rows[suppress(rows[:, :4], rows[:, 4], SAME_MARK_IOU)]
            self._object_prediction_list_per_image.append(
                [
                    ObjectPrediction(
                        bbox=np.clip(row[:4], 0, 384).tolist(),
                        score=float(row[4]),
                        category_id=int(row[5]),
                        category_name=self.names[int(row[5])],
                        shift_amount=shift,
                        full_shape=shape,
                    )
                    for row in rows
                ]
            )


def as_installed(confidence):
    """Stock YOLO12n. It is untrained and finds nothing, which spares SAHI all of its merging."""
    from ultralytics import YOLO

    with tempfile.TemporaryDirectory() as folder:
        YOLO("yolo12n.yaml").save(f"{folder}/yolo12n.pt")
        return sahi.AutoDetectionModel.from_pretrained(
            "ultralytics",
            f"{folder}/yolo12n.pt",
            confidence_threshold=confidence,
            device="cpu",
            image_size=384,
        )


def with_sahi(mode, bundle):
    confidence = bundle.manifest.confidence
    if mode == "installed":
        model, options = as_installed(confidence), {}
    else:
        model = OurDetector(str(bundle.folder), confidence_threshold=confidence, device="cpu")
        options = {"batch_size": 64, "perform_standard_pred": False}

    def scan(photo):
        found = get_sliced_prediction(photo, model, **SLICE, **options).object_prediction_list
        return [(p.bbox.to_xyxy(), p.category.name, p.score.value) for p in found]

    return scan


def with_supervision(bundle):
    """InferenceSlicer at its fastest: our network, in batches, at SAHI's overlap."""
    network, manifest = load_network(bundle, "detector"), bundle.manifest

    def detect(slices):
        tiles = np.zeros((len(slices), 384, 384, 3), np.uint8)
        for tile, own in zip(tiles, slices, strict=True):
            tile[: own.shape[0], : own.shape[1]] = own
        kept = (rows[rows[:, 4] >= manifest.confidence] for rows in network(tiles)["detections"])
        kept = (rows[suppress(rows[:, :4], rows[:, 4], SAME_MARK_IOU)] for rows in kept)
        return [
            supervision.Detections(
                r[:, :4].clip(0, 384), confidence=r[:, 4], class_id=r[:, 5].astype(int)
            )
            for r in kept
        ]

    slicer = supervision.InferenceSlicer(detect, slice_wh=384, overlap_wh=77, batch_size=64)

    def scan(photo):
        found = slicer(cv2.imread(photo, cv2.IMREAD_COLOR_RGB))
        names = [manifest.classes[at] for at in found.class_id] if len(found) else []
        return list(
            zip(found.xyxy.tolist(), names, found.confidence if len(found) else [], strict=True)
        )

    return scan


def main(mode, model, *photos):
    bundle, is_sahi = load_bundle(model), mode != "supervision"
    scan = with_sahi(mode, bundle) if is_sahi else with_supervision(bundle)
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(f"{folder}/warm.jpg", np.zeros((800, 800, 3), np.uint8))
        scan(f"{folder}/warm.jpg")
    started = time.perf_counter()
    found = [scan(photo) for photo in photos]
    seconds = (time.perf_counter() - started) / len(photos)
    keys = ("xyxy", "class", "confidence")
    results = [{"marks": [dict(zip(keys, own, strict=True)) for own in marks]} for marks in found]
    version = (sahi if is_sahi else supervision).__version__
    print(json.dumps({"version": version, "seconds": seconds, "results": results}, default=float))


if __name__ == "__main__":
    main(*sys.argv[1:])
