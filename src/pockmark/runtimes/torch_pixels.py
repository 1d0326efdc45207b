"""Decodes photos and cuts views with PyTorch. On a GPU, torchvision decodes with nvJPEG."""

import numpy as np
import torch
from torch.nn import functional
from torchvision.io import ImageReadMode, decode_jpeg

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import MASK_STRIDE, Array, Views
from pockmark.runtimes.batcher import Batcher
from pockmark.runtimes.decode import decode_upright, read_header, suits_gpu_decoder

_DECODE_BATCH = 8


class TorchPixels:
    def __init__(self, planes: torch.Tensor, size_wh: tuple[int, int], to_stored: Array) -> None:
        self.size_wh, self._to_stored = size_wh, to_stored
        self._levels = {1: planes[None].float()}

    def _level(self, shrink: int) -> torch.Tensor:
        if shrink not in self._levels:
            finer = self._level(shrink // 2)
            self._levels[shrink] = functional.avg_pool2d(finer, 2, ceil_mode=True)
        return self._levels[shrink]

    def cut(self, views: Views) -> torch.Tensor:
        source, (width, height) = self._level(views.shrink), views.size_wh
        rows, columns = source.shape[2:]
        # grid_sample spans its source from -1 to 1.
        to_unit = affine.shift(-1, -1) @ affine.zoom(2 / columns, 2 / rows)
        matrices = to_unit @ affine.zoom(1 / views.shrink) @ self._to_stored @ views.to_photo
        terms = torch.from_numpy(matrices[:, None, None, :2].astype(np.float32)).to(source.device)
        x, y = (torch.arange(side, device=source.device) + 0.5 for side in views.size_wh)
        # Sums, not a matrix product, which a GPU may round to 10 bits.
        grid = (terms[..., 0] * x[:, None] + terms[..., 2]) + terms[..., 1] * y[:, None, None]
        stacked = functional.grid_sample(source, grid.view(1, -1, width, 2), align_corners=False)
        batch = stacked[0].round_().byte().permute(1, 2, 0).reshape(-1, height, width, 3)
        if views.keep is None:
            return batch
        keep = torch.from_numpy(views.keep).to(source.device)[:, :, None, :, None, None]
        cells = batch.unflatten(2, (-1, MASK_STRIDE)).unflatten(1, (-1, MASK_STRIDE))
        return (cells * keep).reshape(batch.shape)

    def read(self, views: Views) -> Array:
        return self.cut(views).cpu().numpy()

    def reduced(self, shrink: int) -> Array:
        return self._level(shrink)[0].byte().permute(1, 2, 0).cpu().numpy()


class TorchDecoder:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._decode = Batcher(self._decode_together, _DECODE_BATCH, lambda _: 1)

    def __call__(self, data: bytes, likely_side_px: float) -> TorchPixels:
        header = read_header(data)
        if suits_gpu_decoder(data, header):
            try:
                return TorchPixels(self._decode(data), *header.upright())
            except torch.OutOfMemoryError:
                raise
            except RuntimeError:
                pass  # the CPU's decoder reads it after all, or names its fault
        planes = torch.from_numpy(decode_upright(data)).to(self._device).permute(2, 0, 1)
        return TorchPixels(planes, (planes.shape[2], planes.shape[1]), np.eye(3))

    def _decode_together(self, photos: list[bytes]) -> list[torch.Tensor]:
        encoded = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data in photos]
        # The decoder has a stream of its own, and may be handed memory that ours still reads.
        self._synchronize()
        decoded = decode_jpeg(encoded, ImageReadMode.RGB, self._device)
        self._synchronize()
        return list(decoded)

    def _synchronize(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
