"""Gives photos that lack outlines the organs that the bundle will see."""

from dataclasses import replace

from pockmark.assays import Assay
from pockmark.errors import PhotoError
from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline.interfaces import Pixels
from pockmark.pipeline.segment import find_heap, find_organs, whole_photo
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map


def organ_confidence(assay: Assay) -> float:
    """In a plot, a missed root costs more than a clod that is taken for one."""
    return 0.5 if assay.has_marks else 0.25


class OrganFinder:
    def __init__(self, assay: Assay, segmenter_onnx: bytes | None) -> None:
        self._assay = assay
        self._network = OpenVinoNetwork(segmenter_onnx) if segmenter_onnx else None

    def __call__(self, pixels: Pixels) -> list[Shape]:
        if self._network is None:
            return whole_photo(pixels.size_wh)
        side_px, confidence = self._network.side_px, organ_confidence(self._assay)
        find = find_organs if self._assay.has_marks else find_heap
        try:
            return find(pixels, self._network, side_px=side_px, confidence=confidence)
        except PhotoError:
            return []

    def fill_in(self, photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
        def outlined(photo: LabelledPhoto) -> LabelledPhoto:
            if self._network is None:
                return replace(photo, organs=whole_photo(photo.size_wh))
            return photo if photo.organs else replace(photo, organs=self(photo.pixels(512)))

        return list(ordered_map(outlined, photos, usable_cores()))
