"""Fills in the models of `model_repository/` for each bundle."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import onnx
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from pockmark.errors import UsageError
from pockmark.gpu.engines import Precision, engine_plans, precision_of
from pockmark.gpu.tensorrt import Gpu
from pockmark.inputs.bundle import Bundle
from pockmark.schema.limits import MAX_BATCH
from pockmark.schema.manifest import Role
from pockmark.system.cache import cache_folder
from pockmark.system.cores import usable_cores

_PACKAGE = Path(__file__).parents[1]
# Inside the package once installed, and beside `src/` in a checkout.
TEMPLATES = next(
    folder / "model_repository"
    for folder in (_PACKAGE, _PACKAGE.parents[1])
    if (folder / "model_repository").is_dir()
)


@dataclass(frozen=True)
class Target:
    """Where pixels are cut and networks run."""

    # DALI on a CPU is slower than OpenCV. It is there to rehearse the GPU's graph.
    dali_device: Literal["cpu", "gpu"] | None = None
    plans: dict[str, dict[Role, bytes]] = field(default_factory=dict)  # engines, by bundle digest
    precision: Precision = "fp16"


CPU = Target()


def cpu_target(bundles: list[Bundle]) -> Target:
    """Loads each network here first, so that a bad one is named before Triton meets it."""
    from pockmark.runtimes.openvino_runtime import load_networks

    for bundle in bundles:
        load_networks(bundle)
    return CPU


def gpu_target(bundles: list[Bundle], precision: Precision, gpu: Gpu) -> Target:
    plans = {bundle.digest: engine_plans(bundle, precision, gpu) for bundle in bundles}
    return Target("gpu", plans, precision)


def build_for_gpu(bundles: list[Bundle], precision: Precision, out: Path | None) -> Path:
    """Builds engines, and writes their repository into a new folder or the cache."""
    if out and out.exists():
        raise UsageError(f"{out} exists, and is never overwritten: choose another --out")
    target, out = gpu_target(bundles, precision, Gpu()), out or cache_folder() / "model_repository"
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        write_repository(Path(scratch, "models"), bundles, target)
        shutil.rmtree(out, ignore_errors=True)
        Path(scratch, "models").rename(out)
    return out


def inner_name(bundle: Bundle, step: str) -> str:
    """Named by digest, so that no photo meets two versions of a bundle."""
    return f"{step}-{bundle.digest[:16]}"


def write_repository(folder: Path, bundles: list[Bundle], target: Target = CPU) -> list[str]:
    """Returns the name of every model, since an ensemble is "ready" before those that it calls."""
    distinct = list({bundle.digest: bundle for bundle in bundles}.values())
    names = [bundle.manifest.name for bundle in distinct]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"two different bundles are named {twice!r}: rename one in its manifest")
    return [
        name
        for bundle in distinct
        for name in (*write_steps(folder, bundle, target), write_ensemble(folder, bundle))
    ]


def write_steps(folder: Path, bundle: Bundle, target: Target) -> list[str]:
    return [_write(folder, config, files) for config, files in _models(bundle, target)]


def write_ensemble(folder: Path, bundle: Bundle, name: str | None = None) -> str:
    config = _template("ensemble")
    config.name = name or bundle.manifest.name
    for step in config.ensemble_scheduling.step:
        step.model_name = inner_name(bundle, step.model_name)
    return _write(folder, config, {})


def _write(folder: Path, config: schema.ModelConfig, files: dict[str, bytes]) -> str:
    version = folder / config.name / "1"
    version.mkdir(parents=True, exist_ok=True)
    (version.parent / "config.pbtxt").write_text(text_format.MessageToString(config))
    for name, content in files.items():
        (version / name).write_bytes(content)
    return str(config.name)


def _models(
    bundle: Bundle, target: Target
) -> Iterator[tuple[schema.ModelConfig, dict[str, bytes]]]:
    """Each model's configuration, and the files of its one version."""
    plans = target.plans.get(bundle.digest, {})
    networks = {}
    for role in bundle.roles:
        plan = plans.get(role)
        networks[role] = config = _network(bundle, role, "engine" if plan else "network")
        if plan:
            config.parameters["precision"].string_value = precision_of(
                bundle, role, target.precision
            )
        yield config, {"model.plan": plan} if plan else _code("network")
    yield _tile(bundle, networks, target), _code("tile")
    merge = _step(bundle, "merge", "merge")
    merge.instance_group[0].count = max(1, usable_cores() // 4) if plans else 1
    yield merge, _code("merge")


def _code(template: str) -> dict[str, bytes]:
    return {"model.py": (TEMPLATES / template / "1" / "model.py").read_bytes()}


def _template(name: str) -> schema.ModelConfig:
    return text_format.Parse((TEMPLATES / name / "config.pbtxt").read_text(), schema.ModelConfig())


def _step(bundle: Bundle, template: str, step: str) -> schema.ModelConfig:
    config = _template(template)
    config.name = inner_name(bundle, step)
    config.parameters["bundle"].string_value = str(bundle.folder)
    config.parameters["digest"].string_value = bundle.digest
    return config


def _network(bundle: Bundle, role: Role, template: str) -> schema.ModelConfig:
    config = _step(bundle, template, role)
    config.parameters["role"].string_value = role
    config.max_batch_size = MAX_BATCH
    graph = onnx.load_from_string(bundle.onnx(role)).graph
    types = {onnx.TensorProto.UINT8: schema.TYPE_UINT8, onnx.TensorProto.FLOAT: schema.TYPE_FP32}
    for ports, values in ((config.input, graph.input), (config.output, graph.output)):
        for value in values:
            tensor = value.type.tensor_type
            dims = [dim.dim_value for dim in tensor.shape.dim[1:]]
            ports.add(name=value.name, data_type=types[tensor.elem_type], dims=dims)
    for warm_up in config.model_warmup:
        warm_up.inputs["images"].dims[:] = config.input[0].dims
    return config


def _tile(
    bundle: Bundle, networks: dict[Role, schema.ModelConfig], target: Target
) -> schema.ModelConfig:
    config = _step(bundle, "tile", "tile")
    config.instance_group[0].count = min(usable_cores() + 1, 16)
    config.parameters["dali_device"].string_value = target.dali_device or ""
    for role, network in networks.items():
        callee = [network.name, [output.name for output in network.output]]
        config.parameters[role].string_value = json.dumps(callee)
    return config
