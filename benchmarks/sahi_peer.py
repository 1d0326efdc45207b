"""Runs SAHI, in its own environment, and prints its times and marks as JSON.

sahi_peer.py installed|fastest CONFIDENCE PHOTO...
"""

import json
import os
import sys
import tempfile
import time

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")

import numpy as np
import sahi
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

from common import WEEVIL
from pockmark.bundle import load_bundle
from pockmark.pipeline.boxes import suppress
from pockmark.pipeline.detect import SAME_MARK_IOU
from pockmark.runtimes.openvino_runtime import load_network

SLICE = {"slice_height": 384, "slice_width": 384, "verbose": 0}


class OurDetector(DetectionModel):
    """Our weights at our precision on all cores, which is faster than any backend of SAHI's own."""

    def load_model(self):
        bundle = load_bundle(WEEVIL)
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


def main(mode, confidence, *photos):
    if mode == "installed":
        model, options = as_installed(float(confidence)), {}
    else:
        model = OurDetector(confidence_threshold=float(confidence), device="cpu")
        options = {"batch_size": 64, "perform_standard_pred": False}
    get_sliced_prediction(np.zeros((800, 800, 3), np.uint8), model, **SLICE, **options)
    started = time.perf_counter()
    found = [
        get_sliced_prediction(photo, model, **SLICE, **options).object_prediction_list
        for photo in photos
    ]
    seconds = (time.perf_counter() - started) / len(photos)
    results = [
        {
            "marks": [
                {"xyxy": p.bbox.to_xyxy(), "class": p.category.name, "confidence": p.score.value}
                for p in marks
            ]
        }
        for marks in found
    ]
    print(
        json.dumps(
            {"version": sahi.__version__, "seconds": seconds, "results": results}, default=float
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
