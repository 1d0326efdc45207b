"""Builds a bundle's engines, checks them against the reference and keeps those that agree."""

import logging
import re
from functools import partial
from typing import Literal, TypeAlias

from pockmark import __version__
from pockmark.bundle import Bundle
from pockmark.cache import cached
from pockmark.errors import EngineError
from pockmark.gpu.agreement import network_faults, probe_images
from pockmark.gpu.tensorrt import Gpu
from pockmark.limits import MAX_BATCH
from pockmark.manifest import ROLES, Role
from pockmark.runtimes.half import to_half
from pockmark.runtimes.quantize import FOR_TENSORRT, quantize

log = logging.getLogger(__name__)

Precision: TypeAlias = Literal["fp16", "int8"]


def with_precision(float_onnx: bytes, precision: Precision) -> bytes:
    return to_half(float_onnx) if precision == "fp16" else quantize(float_onnx, FOR_TENSORRT)


def engine_plans(bundle: Bundle, precision: Precision, gpu: Gpu) -> dict[Role, bytes]:
    """From the cache, unless missing, damaged or made for another GPU, TensorRT or bundle."""
    machine = re.sub(r"[^\w.]+", "-", f"{gpu.name} tensorrt {gpu.tensorrt_version}")
    return {
        role: cached(
            f"engines/{machine}/{bundle.digest}/{role}-{precision}-{MAX_BATCH}-{__version__}",
            partial(_checked_plan, bundle, role, precision, gpu),
            is_usable=gpu.can_load,
        )
        for role in ROLES
    }


def _checked_plan(bundle: Bundle, role: Role, precision: Precision, gpu: Gpu) -> bytes:
    from pockmark.runtimes.openvino_runtime import load_network

    what = f"{precision} {role} of {bundle.manifest.name}"
    log.info("Building the %s for %s", what, gpu.name)
    plan = gpu.build(with_precision(bundle.onnx(role), precision))
    images = probe_images(role, bundle.spec(role).side_px, MAX_BATCH)
    expected = load_network(bundle, role, reference=True)(images)
    if fault := next(network_faults(partial(gpu.run, plan), images, expected, precision), None):
        raise EngineError(f"the {what} disagrees with the reference, and is refused: {fault}")
    return plan
