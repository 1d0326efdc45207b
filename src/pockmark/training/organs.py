"""Gives photos that lack outlines the organs that the bundle will see."""

from dataclasses import replace

from pockmark.errors import PhotoError
from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline.interfaces import Pixels
from pockmark.pipeline.observe import organ_finder
from pockmark.pipeline.segment import whole_photo
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork
from pockmark.schema.manifest import Assay
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map


def organ_confidence(assay: Assay) -> float:
    """In a plot, a missed root costs more than a clod that is taken for one."""
    return 0.25 if assay == "plot-score" else 0.5


class OrganFinder:
    def __init__(self, assay: Assay, segmenter_onnx: bytes | None) -> None:
        self._assay = assay
        self._network = OpenVinoNetwork(segmenter_onnx) if segmenter_onnx else None

    def __call__(self, pixels: Pixels) -> list[Shape]:
        if self._network is None:
            return whole_photo(pixels.size_wh)
        settings = {"side_px": self._network.side_px, "confidence": organ_confidence(self._assay)}
        try:
            return organ_finder(self._assay)(pixels, self._network, **settings)
        except PhotoError:
            return []

    def fill_in(self, photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
        def outlined(photo: LabelledPhoto) -> LabelledPhoto:
            if self._network is None:
                return replace(photo, organs=whole_photo(photo.size_wh))
            return photo if photo.organs else replace(photo, organs=self(photo.pixels(512)))

        return list(ordered_map(outlined, photos, usable_cores()))
