"""Builds a bundle's engines, checks them against the reference and keeps those that agree."""

import logging
import re
from functools import partial
from typing import Literal, TypeAlias

from pockmark.errors import EngineError, UnsupportedNetwork
from pockmark.gpu.agreement import network_faults, probe_images
from pockmark.gpu.tensorrt import Gpu
from pockmark.inputs.bundle import Bundle
from pockmark.runtimes.half import to_half
from pockmark.runtimes.quantize import FOR_TENSORRT, has_ranges, quantize
from pockmark.schema.limits import MAX_BATCH
from pockmark.schema.manifest import Role
from pockmark.system.cache import cached
from pockmark.version import __version__

log = logging.getLogger(__name__)

Precision: TypeAlias = Literal["fp16", "int8"]


def with_precision(float_onnx: bytes, precision: Precision) -> bytes:
    return to_half(float_onnx) if precision == "fp16" else quantize(float_onnx, FOR_TENSORRT)


def precision_of(bundle: Bundle, role: Role, wanted: Precision) -> Precision:
    """INT8 needs the ranges that training measures for the YOLO families."""
    return wanted if wanted == "fp16" or has_ranges(bundle.onnx(role)) else "fp16"


def engine_plans(bundle: Bundle, precision: Precision, gpu: Gpu) -> dict[Role, bytes]:
    """From the cache, unless missing, damaged or made for another GPU, TensorRT or bundle.

    A network that cannot become an engine has no plan, and is served as it is on a CPU.
    """
    machine = re.sub(r"[^\w.]+", "-", f"{gpu.name} tensorrt {gpu.tensorrt_version}")
    plans = {}
    for role, spec in bundle.manifest.networks.items():
        what, own = f"{spec.architecture} {role}", precision_of(bundle, role, precision)
        try:
            if not spec.batched:
                raise UnsupportedNetwork("its graph takes one image a call")
            if own != precision:
                log.warning("The %s has no INT8 ranges, and is built in FP16", what)
            plans[role] = cached(
                f"engines/{machine}/{bundle.digest}/{role}-{own}-{MAX_BATCH}-{__version__}",
                partial(_checked_plan, bundle, role, own, gpu),
                is_usable=gpu.can_load,
            )
        except UnsupportedNetwork as error:
            message = "The %s cannot become a TensorRT engine: %s. OpenVINO serves it, on the CPU."
            log.warning(message, what, error)
    return plans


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
