"""Each family trains, exports, and gives through Triton what its own library gives."""

import csv

import numpy as np
import pytest
from tritonclient.grpc import InferenceServerClient

from pockmark import Scanner
from pockmark.gpu.agreement import output_faults, probe_images, result_faults
from pockmark.gpu.engines import engine_plans
from pockmark.gpu.tensorrt import build_plan
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline.interfaces import Networks
from pockmark.pipeline.masks import decode_mask
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.local import LocalEngine, Observer
from pockmark.runtimes.openvino_runtime import load_network
from pockmark.schema.options import Options
from pockmark.schema.result import Result
from pockmark.server.repository import Target, inner_name, write_repository
from support import LEAF, WEEVIL, edited_bundle, in_fp32, leaf_photo, need, root_photo, succeed
from test_train import write_leaves

BOXES = ["yolo12n", "yolo11s", "yolov8n", "rtdetr-l", "faster-rcnn", "retinanet", "mobilenet"]
OUTLINES = [
    "yolo12n-seg",
    "yolo11n-seg",
    "yolov8n-seg",
    "mask-rcnn",
    "mobilenet-seg",
    "mobilenet-map",
]


@pytest.fixture
def learners(monkeypatch):
    """The library's own networks, as training left them."""
    need("ultralytics", "pytriton")
    from pockmark.training import networks

    kept, export = [], networks.export
    monkeypatch.setattr(
        networks, "export", lambda one, *rest: kept.append(one) or export(one, *rest)
    )
    return kept


def through_triton(address, bundle, images):
    import tritonclient.grpc as triton

    given = triton.InferInput("images", images.shape, "UINT8").set_data_from_numpy(images)
    with InferenceServerClient(address) as client:
        reply = client.infer(inner_name(bundle, "detector"), [given])
    return {output.name: reply.as_numpy(output.name) for output in reply.get_response().outputs}


@pytest.mark.parametrize(
    "network",
    ["yolo12n-trimmed", *(pytest.param(name, marks=pytest.mark.slow) for name in BOXES + OUTLINES)],
)
def test_a_family(network, learners, rendered, tmp_path, caplog):
    import torch

    from pockmark.server.launch import serving
    from pockmark.training.networks import Job, Start, new_learner

    if outlines := network in OUTLINES:
        data = [write_leaves(tmp_path / "leaves"), "--assay", "lesions", "--from", LEAF]
    else:
        data = [rendered("whole", 3, 1.5), "--assay", "holes", "--from", WEEVIL]
    brief = ["--minutes", 0.05 if "trimmed" in network else 0.3, "--segmenter-minutes", 0]
    succeed("train", *data, "--network", network, "--out", tmp_path / "trained", *brief)
    bundle = load_bundle(edited_bundle(tmp_path / "float", in_fp32, tmp_path / "trained"))
    [learner], images = learners, probe_images("detector", 384, 3)

    def by_its_library(tiles, learner=learner):
        with torch.no_grad():
            return learner.by_its_library(torch.from_numpy(tiles))

    photo = leaf_photo() if outlines else root_photo()
    with serving([bundle], port=0) as server:
        served = through_triton(server.address, bundle, images)
        result = Scanner(bundle.folder, server=server.address).scan(photo)
    assert list(output_faults(served, by_its_library(images), "fp32")) == []
    assert result["status"] == "ok", result["error"]
    if network == "mask-rcnn":
        assert_masks_are_torchvisions(learner, images[1], served["detections"][1])
    else:
        own = Networks({"segmenter": load_network(bundle, "segmenter"), "detector": by_its_library})
        engine = LocalEngine(bundle.info, Observer(bundle.manifest, open_photo, own), 1)
        assert (
            list(
                result_faults(
                    Result(**result), engine(photo, Options()), bundle.manifest.confidence
                )
            )
            == []
        )

    job = Job(
        "detector",
        network,
        len(bundle.manifest.classes),
        384,
        0,
        None,
        Start.of(bundle, "detector"),
    )
    resumed, _ = new_learner(job, torch.from_numpy(images))
    assert list(output_faults(served, by_its_library(images, resumed), "fp32")) == []
    if "trimmed" not in network:  # the shipped networks' engines have their own tests
        assert_builds_or_says_so(bundle, tmp_path / "models", caplog)


def assert_masks_are_torchvisions(learner, image, rows):
    import torch

    with torch.no_grad():
        [found] = learner.network.eval()([torch.from_numpy(image).permute(2, 0, 1) / 255])
    chance, (x0, y0, x1, y1) = decode_mask(rows[0], None)
    pasted = np.pad(found["masks"][0, 0].numpy(), 2)[y0 + 2 : y1 + 2, x0 + 2 : x1 + 2]
    assert abs(chance / 255 - pasted).mean() < 0.06


def assert_builds_or_says_so(bundle, folder, caplog):
    need("tensorrt_rtx")
    import tensorrt_rtx

    class BuildsOnly:
        """No plan can run without a GPU, so the reference answers for it."""

        name, tensorrt_version = "none", tensorrt_rtx.__version__

        def __init__(self):
            self.roles = iter(bundle.roles)

        def build(self, onnx_bytes):
            self.network = load_network(bundle, next(self.roles), reference=True)
            return build_plan(tensorrt_rtx, onnx_bytes)

        def run(self, plan, images):
            return self.network(images)

        can_load = bool

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pockmark.gpu.engines.MAX_BATCH", 2)
        plans = engine_plans(bundle, "fp16", BuildsOnly())
    is_rcnn = "rcnn" in bundle.spec("detector").architecture
    assert (
        ("detector" not in plans) == ("cannot become a TensorRT engine" in caplog.text) == is_rcnn
    )
    write_repository(folder, [bundle], Target("gpu", {bundle.digest: plans}))
    assert (folder / inner_name(bundle, "detector") / "1/model.py").exists() == is_rcnn


def test_one_command_compares_several_on_one_split(rendered, tmp_path):
    need("ultralytics")
    names, out = ["yolo12n-trimmed", "yolov8n"], tmp_path / "both"
    data = [rendered("canopy", 3, 0.3), "--assay", "canopy", "--out", out, "--minutes", 0.05]
    printed = succeed("train", *data, "--network", ",".join(names)).stdout
    rows = list(csv.DictReader((out / "comparison.csv").read_text().splitlines()))
    assert [row["network"] for row in rows] == names
    assert all(float(row["cpu_ms_a_photo"]) > 0 and row["map50"] in printed for row in rows)
    assert load_bundle(out / names[0]).trained_on() == load_bundle(out / names[1]).trained_on()
