"""Weights that others trained, from huggingface.co or from a file."""

import logging
from collections.abc import Callable
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from pockmark.errors import UsageError

log = logging.getLogger(__name__)

# Of ImageNet's colours, which these networks expect to be taken out.
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FROM_SCRATCH = "none"


def fetch(source: str, file: str) -> Path:
    """Downloads a model's file, unless that was done before."""
    try:
        return Path(hf_hub_download(source, file, local_files_only=True))
    except OSError:
        log.info("Downloading %s of %s from huggingface.co, once", file, source)
    try:
        return Path(hf_hub_download(source, file))
    except Exception as error:  # of whichever HTTP library it uses
        cause = type(error).__name__
        raise UsageError(f"cannot download {source} from huggingface.co ({cause})") from error


def load_backbone(
    take: Callable[[dict[str, torch.Tensor]], object], source: str, given: str | None
) -> None:
    """Hands `take` the weights in the file that the user gave, or else those of `source`."""
    try:
        path = Path(given) if given else fetch(source, "model.safetensors")
    except UsageError as error:
        raise UsageError(
            f"{error}: give its model.safetensors with --backbone FILE, or `--backbone none`"
        ) from error
    try:
        is_safe = path.suffix == ".safetensors"
        take(load_file(path) if is_safe else torch.load(path, weights_only=True))
    except Exception as error:  # each loader has its own
        cause = " ".join(str(error).split())[:200]
        raise UsageError(f"{path} does not hold the weights of {source}: {cause}") from error
