import pickle

import pytest

from pockmark import Scanner
from pockmark.gpu.agreement import probe_images
from pockmark.inputs.bundle import load_bundle
from support import LEAF, WEEVIL, assert_one_line, call, leaf_photo, need, succeed, total


def weights_of(model, path):
    """A shipped detector as ultralytics would have saved it."""
    need("ultralytics")
    import torch

    from pockmark.training.networks import Job, Start, new_learner

    bundle = load_bundle(model)
    spec, images = bundle.spec("detector"), torch.from_numpy(probe_images("detector", 384, 2))
    job = Job(
        "detector", spec.architecture, spec.class_count, 384, 0, None, Start.of(bundle, "detector")
    )
    network = new_learner(job, images)[0].network
    network.names, network.args = dict(enumerate(bundle.manifest.classes)), {}
    torch.save({"model": network, "train_args": {"imgsz": 384}}, path)
    return path


def test_a_pickle_is_not_even_opened_without_the_users_word(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for name in ("a.pt", "a.onnx"):
        (tmp_path / name).write_bytes(pickle.dumps(Touch()))
        done = call("import", tmp_path / name, "--assay", "canopy", "--out", tmp_path / "out")
        assert_one_line(done, "--allow-pickle")
    (tmp_path / "a.onnx").write_text("no network")
    assert_one_line(
        call("import", tmp_path / "a.onnx", "--assay", "canopy", "--out", tmp_path / "out"), "ONNX"
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "a.pt"]


def test_outlines_from_a_pickle_give_the_same_severity(leaf, tmp_path):
    size_px = load_bundle(LEAF).manifest.working_scale.organ_size_px
    command = ["import", weights_of(LEAF, tmp_path / "best.pt"), "--allow-pickle", "--from", LEAF]
    succeed(*command, "--assay", "lesions", "--organ-size", size_px, "--out", tmp_path / "mine")
    got, expected = Scanner(tmp_path / "mine").scan(leaf_photo()), leaf.scan(leaf_photo())
    assert got["counts"] == expected["counts"]
    assert got["severity_pct"] == pytest.approx(expected["severity_pct"], rel=0.05)


def test_onnx_is_imported_and_its_scale_found_from_labels(rendered, weevil, tmp_path):
    weights = weights_of(WEEVIL, tmp_path / "best.pt")
    from ultralytics import YOLO

    exported = YOLO(weights).export(format="onnx", simplify=False)
    command = ["import", exported, "--assay", "holes", "--out", tmp_path / "mine"]
    assert_one_line(call(*command), "--whole-photo")
    assert_one_line(call(*command, "--from", WEEVIL), "--organ-size")
    roots = rendered("whole", 3, 1.5)
    succeed(*command, "--from", WEEVIL, "--labels", roots)
    manifest = load_bundle(tmp_path / "mine").manifest
    assert (manifest.classes, manifest.detector.batched) == (("fecal", "no_fecal"), False)
    assert manifest.scores["map50"] > 0.8
    got, expected = (
        sum(map(total, s.scan_all(roots))) for s in (Scanner(tmp_path / "mine"), weevil)
    )
    assert got == pytest.approx(expected, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("definition", ["yolov8n", "yolo11n-seg", "yolo26n", "rtdetr-l"])
def test_other_heads(definition, tmp_path):
    need("ultralytics")
    import torch
    from ultralytics import RTDETR, YOLO

    torch.manual_seed(0)
    model = (RTDETR if "rtdetr" in definition else YOLO)(f"{definition}.yaml")
    with torch.no_grad():  # so that its outputs depend on the image
        for _ in range(60):
            model.model.train()(torch.rand(2, 3, 96, 96))
    model.save(tmp_path / "a.pt")
    assay = ["lesions", "--whole-photo"] if "seg" in definition else ["canopy"]
    options = ["--allow-pickle", "--tile", 320, "--out", tmp_path / "out"]
    succeed("import", tmp_path / "a.pt", "--assay", *assay, *options)
    assert len(load_bundle(tmp_path / "out").manifest.classes) == 80
