"""Each family of networks, behind what training and export need of it."""

from pockmark.schema.manifest import draws_a_map, draws_outlines
from pockmark.training.architectures import family_of
from pockmark.training.learners.base import Learner


def make_learner(
    architecture: str, class_count: int, side_px: int, backbone: str | None = None
) -> Learner:
    """`backbone` is a file of pretrained weights, or "none". By default they are fetched."""
    match family_of(architecture):
        case "yolo":
            from pockmark.training.learners.yolo import Yolo

            return Yolo(architecture, class_count, side_px)
        case "mobilenet":
            from pockmark.training.learners.mobilenet import MobileDetector, MobileMapper

            if draws_a_map(architecture):
                return MobileMapper(class_count, backbone)
            outlines = draws_outlines(architecture)
            return MobileDetector(class_count, side_px, backbone, outlines=outlines)
        case "rtdetr":
            from pockmark.training.learners.rtdetr import RtDetr

            return RtDetr(architecture, class_count, side_px)
        case "torchvision":
            from pockmark.training.learners.torchvision_detectors import Rcnn, Retina

            kind = Retina if architecture.startswith("retinanet") else Rcnn
            return kind(architecture, class_count, side_px, backbone)
    from pockmark.training.learners.two_view import TwoView

    return TwoView(class_count, backbone)
