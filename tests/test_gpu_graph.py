"""As much of the GPU path as can be proven without a GPU. The reference is the CPU at FP32."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from pockmark.errors import ScanError
from pockmark.gpu.agreement import MEAN_PIXEL_TOLERANCE, network_faults, probe_images, result_faults
from pockmark.gpu.engines import with_precision
from pockmark.gpu.tensorrt import build_plan
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline import affine
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import plan_tiles, tile_views
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.openvino_runtime import load_network
from pockmark.scanner.engine import cpu_engine
from pockmark.schema.limits import MAX_BATCH
from pockmark.schema.manifest import draws_a_map
from pockmark.schema.options import Options
from pockmark.server.repository import Target, inner_name, write_repository
from support import (
    LEAF,
    WEEVIL,
    edited_bundle,
    empty_photo,
    in_fp32,
    leaf_photo,
    need,
    root_photo,
    root_scene,
    saved,
    unlimited,
)

pytestmark = pytest.mark.gpu_graph

ROLES = ("segmenter", "detector")
NETWORKS = [(model, role) for model in (LEAF, WEEVIL) for role in ROLES]


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fp32")
    holes = edited_bundle(
        folder / "holes", lambda manifest: (in_fp32(manifest), unlimited(manifest))
    )
    return {
        "holes": load_bundle(holes),
        "spots": load_bundle(edited_bundle(folder / "spots", in_fp32, LEAF)),
    }


@pytest.fixture(scope="module")
def references(bundles):
    return {name: cpu_engine(bundle, reference=True) for name, bundle in bundles.items()}


@pytest.fixture(scope="module", params=["DALI in Triton", "PyTorch"])
def engines(request, bundles):
    if request.param == "PyTorch":
        need("onnx2torch")
        import torch

        from pockmark.runtimes.torch_runtime import TorchEngine

        yield {n: TorchEngine(b, torch.device("cpu"), half=False) for n, b in bundles.items()}
        return
    need("nvidia.dali", "pytriton")
    from pockmark.scanner.client import RemoteEngine
    from pockmark.server.launch import serving

    with serving(list(bundles.values()), target=Target(dali_device="cpu"), port=0) as server:
        yield {name: RemoteEngine(server.address, name, 300) for name in bundles}


@pytest.fixture(scope="module", params=["DALI", "PyTorch"])
def decoder(request):
    if request.param == "DALI":
        need("nvidia.dali")
        from pockmark.runtimes.dali_pixels import DaliDecoder

        return DaliDecoder("cpu")
    need("torchvision")
    import torch

    from pockmark.runtimes.torch_pixels import TorchDecoder

    return TorchDecoder(torch.device("cpu"))


def assert_agrees(engines, references, bundles, photo, model="holes", **options):
    got, reference = (of[model](photo, Options(**options)) for of in (engines, references))
    assert list(result_faults(got, reference, bundles[model].manifest.confidence)) == []
    assert got.tiles == pytest.approx(reference.tiles, rel=0.02)
    return got.as_dict()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_results_agree_in_every_orientation(engines, references, bundles, orientation):
    photo = saved(root_scene().rgb, orientation=orientation)
    assert len(assert_agrees(engines, references, bundles, photo)["marks"]) > 20


def test_results_agree_for_0_1_and_200_tiles(engines, references, bundles):
    paths = engines, references, bundles
    assert assert_agrees(*paths, empty_photo())["tiles"] == 0
    assert assert_agrees(*paths, root_photo(), region=(900, 600, 1100, 800))["tiles"] == 1
    assert assert_agrees(*paths, root_photo(), mm_per_px=0.8)["tiles"] >= 200


def test_lesions_agree(engines, references, bundles):
    got = assert_agrees(engines, references, bundles, leaf_photo(), "spots")
    expected = references["spots"](leaf_photo(), Options()).severity_pct
    assert got["severity_pct"] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_formats_that_a_gpu_cannot_decode(engines, references, bundles, format):
    assert assert_agrees(engines, references, bundles, saved(root_scene().rgb, format, 6))["marks"]


def test_a_corrupt_jpeg_fails_alone(engines):
    good = root_photo()
    tables = good.index(b"\xff\xc4")
    broken = good[: tables + 5] + b"\xff" * 16 + good[tables + 21 :]
    photos = [good, good[:50_000], good, broken, b"", good]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda photo: engines["holes"](photo, Options()), photos))
    assert [r.status for r in results] == ["ok", "error", "ok", "error", "error", "ok"]
    assert results[0].counts == results[2].counts == results[5].counts


@pytest.mark.parametrize(
    ("orientation", "scale", "count"),
    [*((n, 0.8, 5) for n in range(1, 9)), (1, 0.2, 1), (6, 3.5, 200)],
)
def test_tiles_have_the_same_place_and_pixels(decoder, orientation, scale, count):
    rgb = root_scene().rgb[:1201, :1799]
    photo = saved(rgb, orientation=orientation)
    organ = Shape(np.array([[-9, 40], [1799, -9], [1810, 1210], [90, 1201]])).mapped(
        affine.zoom(scale)
    )
    tiles = plan_tiles([organ], tile_px=384, overlap_px=48)[:count]
    assert len(tiles) == count
    views = tile_views(tiles, [organ], scale=scale, tile_px=384)
    got, expected = decoder(photo, 1e9).read(views), open_photo(photo, 1).read(views)
    error = abs(got.astype(np.int16) - expected).mean(axis=(1, 2, 3))
    assert error.max() < MEAN_PIXEL_TOLERANCE
    # Half a pixel off must look worse, or this could not see a tile in the wrong place.
    moved = type(views)(
        views.to_photo @ affine.shift(0.5, 0.5), views.size_wh, views.shrink, views.keep
    )
    assert error.mean() < 0.6 * abs(got.astype(np.int16) - open_photo(photo, 1).read(moved)).mean()


def test_the_dali_graphs_are_valid_for_a_gpu():
    need("nvidia.dali")
    from pockmark.runtimes import dali_pixels as dali

    graphs = [[dali.decode_graph], [dali.upload_graph], [dali.halve_graph]]
    graphs += [[dali.cut_graph, (384, 384), 64, masked] for masked in (False, True)]
    for graph, *shape in graphs:
        pipeline = dali.define(graph, "gpu", *shape, device_id=None)
        assert pipeline.serialize()
        assert [output.device for output in pipeline._graph_out] == ["gpu"]


def test_dali_goes_on_after_running_out_of_memory():
    need("nvidia.dali")
    from pockmark.pipeline.interfaces import Views
    from pockmark.runtimes.dali_pixels import DaliDecoder

    pixels = DaliDecoder("cpu")(root_photo(), 1e9)
    with pytest.raises(ScanError, match="out of CPU memory"):
        pixels.cut(Views(np.eye(3)[None], (2**24, 2**24), 1))
    assert pixels.read(Views(np.eye(3)[None], (8, 8), 1)).any()


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize(("model", "role"), NETWORKS)
def test_every_network_builds_and_computes_the_same_at_its_precision(model, role, precision):
    need("tensorrt_rtx", "onnxruntime", "onnx2torch")
    import tensorrt_rtx

    bundle = load_bundle(model)
    lowered = with_precision(bundle.onnx(role), precision)
    onnx.checker.check_model(lowered, full_check=True)
    graph = onnx.load_from_string(lowered).graph
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    for weight in (node.input[1] for node in graph.node if node.op_type == "Conv"):
        assert (
            types[weight] == onnx.TensorProto.FLOAT16
            if precision == "fp16"
            else weight.endswith("/dq")
        )
    assert len(build_plan(tensorrt_rtx, lowered)) > len(lowered) / 4

    images = probe_images(role, bundle.spec(role).side_px, 4)
    expected = load_network(bundle, role, reference=True)(images)
    assert list(network_faults(simulated(lowered, precision), images, expected, precision)) == []


def simulated(onnx_bytes, precision):
    """Real FP16 arithmetic from PyTorch, and INT8 rounding as written from ONNX Runtime."""
    import onnxruntime
    import torch

    from pockmark.runtimes.torch_network import convert

    if precision == "fp16":
        forward, names = convert(onnx_bytes, torch.device("cpu"))
        return lambda images: dict(
            zip(names, (o.numpy() for o in forward(torch.from_numpy(images))), strict=True)
        )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(onnx_bytes, options)
    names = [output.name for output in session.get_outputs()]
    return lambda images: dict(zip(names, session.run(names, {"images": images}), strict=True))


@pytest.mark.parametrize(
    ("model", "role"), [*NETWORKS, ("leaf-eaten", "segmenter"), ("leaf-eaten", "detector")]
)
def test_the_pytorch_networks_never_read_back_from_their_device(model, role):
    """A meta tensor has no values, so any read, which would bar a CUDA graph, raises."""
    need("onnx2torch")
    import torch

    from pockmark.runtimes.torch_network import convert

    bundle = load_bundle(model)
    forward, _ = convert(with_precision(bundle.onnx(role), "fp16"), torch.device("meta"))
    side = bundle.spec(role).side_px
    first, *_ = forward(torch.zeros(3, side, side, 3, dtype=torch.uint8, device="meta"))
    rows = 1 if draws_a_map(bundle.spec(role).architecture) else 512
    assert (first.shape[:2], first.dtype) == ((3, rows), torch.float32)


@pytest.mark.parametrize("model", [LEAF, WEEVIL])
@pytest.mark.parametrize("on_gpu", [True, False])
def test_configs_parse_and_agree_with_each_other_and_the_onnx(model, on_gpu, tmp_path):
    bundle = load_bundle(model)
    plans = {bundle.digest: {role: role.encode() for role in ROLES}}
    write_repository(tmp_path, [bundle], Target("gpu", plans, "fp16") if on_gpu else Target())
    configs = {
        path.parent.name: text_format.Parse(path.read_text(), schema.ModelConfig())
        for path in tmp_path.glob("*/config.pbtxt")
    }
    assert all(config.name == name for name, config in configs.items())

    def ports(of):
        return {port.name: (port.data_type, list(port.dims)) for port in of}

    ensemble = configs[model]
    tensors = ports(ensemble.input)
    for step in ensemble.ensemble_scheduling.step:
        inner = configs[step.model_name]
        assert inner.max_batch_size == ensemble.max_batch_size == 0
        assert {name: tensors[source] for name, source in step.input_map.items()} == ports(
            inner.input
        )
        tensors |= {target: ports(inner.output)[name] for name, target in step.output_map.items()}
    assert ports(ensemble.output).items() <= tensors.items()

    tile = configs[inner_name(bundle, "tile")].parameters
    assert tile["dali_device"].string_value == ("gpu" if on_gpu else "")
    for role in ROLES:
        config, side = configs[inner_name(bundle, role)], bundle.spec(role).side_px
        actual = load_network(bundle, role, reference=True)(np.zeros((1, side, side, 3), np.uint8))
        assert json.loads(tile[role].string_value) == [config.name, list(actual)]
        assert ports(config.input) == {"images": (schema.TYPE_UINT8, [side, side, 3])}
        assert ports(config.output) == {
            n: (schema.TYPE_FP32, list(o.shape[1:])) for n, o in actual.items()
        }
        assert config.max_batch_size == MAX_BATCH
        assert config.HasField("dynamic_batching")
        if on_gpu:
            assert config.platform == "tensorrt_plan"
            assert config.instance_group[0].kind == schema.ModelInstanceGroup.KIND_GPU
            assert config.model_warmup[0].inputs["images"].dims == [side, side, 3]
            assert (tmp_path / config.name / "1/model.plan").read_bytes() == role.encode()
