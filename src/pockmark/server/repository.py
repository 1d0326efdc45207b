"""Fills in the models of `model_repository/` for each bundle."""

import json
import shutil
from pathlib import Path

import onnx
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from pockmark.bundle import Bundle
from pockmark.cores import usable_cores
from pockmark.errors import UsageError
from pockmark.manifest import ROLES, Role

_PACKAGE = Path(__file__).parents[1]
# Inside the package once installed, and beside `src/` in a checkout.
TEMPLATES = next(
    folder / "model_repository"
    for folder in (_PACKAGE, _PACKAGE.parents[1])
    if (folder / "model_repository").is_dir()
)

MAX_BATCH = 64


def inner_name(bundle: Bundle, step: str) -> str:
    """Named by digest, so that no photo meets two versions of a bundle."""
    return f"{step}-{bundle.digest[:16]}"


def write_repository(folder: Path, bundles: list[Bundle]) -> list[str]:
    """Returns the name of every model, since an ensemble is "ready" before those that it calls."""
    distinct = list({bundle.digest: bundle for bundle in bundles}.values())
    names = [bundle.manifest.name for bundle in distinct]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"two different bundles are named {twice!r}: rename one in its manifest")
    written = []
    for bundle in distinct:
        networks = {role: _network(bundle, role) for role in ROLES}
        models = [("network", config) for config in networks.values()]
        models += [("tile", _tile(bundle, networks)), ("merge", _step(bundle, "merge", "merge"))]
        for template, config in [*models, ("ensemble", _ensemble(bundle))]:
            version = folder / config.name / "1"
            version.mkdir(parents=True)
            (version.parent / "config.pbtxt").write_text(text_format.MessageToString(config))
            if config.backend == "python":
                shutil.copy(TEMPLATES / template / "1" / "model.py", version)
            written.append(config.name)
    return written


def _template(name: str) -> schema.ModelConfig:
    return text_format.Parse((TEMPLATES / name / "config.pbtxt").read_text(), schema.ModelConfig())


def _step(bundle: Bundle, template: str, step: str) -> schema.ModelConfig:
    config = _template(template)
    config.name = inner_name(bundle, step)
    config.parameters["bundle"].string_value = str(bundle.folder)
    config.parameters["digest"].string_value = bundle.digest
    return config


def _network(bundle: Bundle, role: Role) -> schema.ModelConfig:
    config = _step(bundle, "network", role)
    config.parameters["role"].string_value = role
    config.max_batch_size = MAX_BATCH
    graph = onnx.load_from_string(bundle.onnx(role)).graph
    types = {onnx.TensorProto.UINT8: schema.TYPE_UINT8, onnx.TensorProto.FLOAT: schema.TYPE_FP32}
    for ports, values in ((config.input, graph.input), (config.output, graph.output)):
        for value in values:
            tensor = value.type.tensor_type
            dims = [dim.dim_value for dim in tensor.shape.dim[1:]]
            ports.add(name=value.name, data_type=types[tensor.elem_type], dims=dims)
    return config


def _tile(bundle: Bundle, networks: dict[Role, schema.ModelConfig]) -> schema.ModelConfig:
    config = _step(bundle, "tile", "tile")
    config.instance_group[0].count = min(usable_cores() + 1, 16)
    for role, network in networks.items():
        callee = [network.name, [output.name for output in network.output]]
        config.parameters[role].string_value = json.dumps(callee)
    return config


def _ensemble(bundle: Bundle) -> schema.ModelConfig:
    config = _template("ensemble")
    config.name = bundle.manifest.name
    for step in config.ensemble_scheduling.step:
        step.model_name = inner_name(bundle, step.model_name)
    return config
