"""SAM 2.1, which outlines whatever is under a few clicks."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from pockmark.pipeline.interfaces import Array
from pockmark.training.pretrained import MEAN, SPREAD, fetch

SOURCE = "facebook/sam2.1-hiera-tiny"


@dataclass(frozen=True)
class Embedded:
    """What SAM keeps of a photo, so that each click is quick."""

    features: list[torch.Tensor]
    size_wh: tuple[int, int]


class Sam:
    def __init__(self, side_px: int = 1024) -> None:
        """It learned at 1,024 px. At 512 it is five times as fast, and enough for whole leaves."""
        folder = fetch(SOURCE, "model.safetensors").parent
        config = Sam2Config.from_json_file(fetch(SOURCE, "config.json"))
        config.prompt_encoder_config.image_size = side_px
        config.vision_config.backbone_feature_sizes = [[side_px // n] * 2 for n in (4, 8, 16)]
        self._model = Sam2Model.from_pretrained(folder, config=config).eval()
        self._side_px = side_px

    def embed(self, rgb: Array) -> Embedded:
        square = cv2.resize(rgb, (self._side_px,) * 2, interpolation=cv2.INTER_AREA)
        scaled = ((square / 255 - MEAN) / SPREAD).astype(np.float32)
        with torch.inference_mode(), _precision():
            image = torch.from_numpy(scaled).permute(2, 0, 1)[None]
            return Embedded(self._model.get_image_embeddings(image), (rgb.shape[1], rgb.shape[0]))

    def masks(self, photo: Embedded, points: Array, inside: Array) -> tuple[Array, Array]:
        """Three readings of each set of clicks: their logits over the photo, and their merit.

        `points` is sets x clicks x 2, and `inside` says which clicks are on the thing.
        """
        scaled = points * self._side_px / np.array(photo.size_wh)
        with torch.inference_mode(), _precision():
            output = self._model(
                image_embeddings=photo.features,
                input_points=torch.tensor(scaled[None], dtype=torch.float32),
                input_labels=torch.tensor(inside[None], dtype=torch.int64),
            )
        return output.pred_masks[0].float().numpy(), output.iou_scores[0].float().numpy()


def _precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())
