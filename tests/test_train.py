import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from pockmark import Scanner, UsageError
from pockmark.build.labels import read_labels, split_by_sample
from pockmark.build.metrics import match
from pockmark.bundle import load_bundle, network_path
from pockmark.gpu.agreement import network_faults, probe_images
from pockmark.render.dataset import plan_shots, write_dataset
from pockmark.render.leaf import photograph_leaf
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork, load_network
from support import LEAF, POCKMARK, WEEVIL, assert_one_line, leaf_photo, need, run, total, wait_for


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roots")
    write_dataset(folder, plan_shots("sections", 4, seed=7002, megapixels=1.5))
    return folder


@pytest.fixture
def leaves(tmp_path):
    for part in ("images", "masks"):
        (tmp_path / "leaves" / part).mkdir(parents=True)
    for seed in range(4):
        scene = photograph_leaf(seed)
        mask = scene.organs[0].paint((2048, 1024))[..., None] * np.uint8([0, 176, 0])
        for x0, y0, x1, y1 in scene.xyxy.astype(int):
            mask[y0:y1, x0:x1] = (255, 0, 0)
        (tmp_path / f"leaves/images/{seed}.JPG").write_bytes(leaf_photo(seed))
        Image.fromarray(mask).save(tmp_path / f"leaves/masks/{seed}_mask.png")
    return tmp_path / "leaves"


def test_masks_become_outlines_on_pixel_edges(leaves):
    photo = read_labels(leaves).photos[0]
    expected = photograph_leaf(0).xyxy.astype(int)
    assert sorted(photo.xyxy.tolist()) == sorted(expected.tolist())
    (leaves / "masks/2_mask.png").unlink()
    with pytest.raises(UsageError, match=r"2\.JPG has no mask"):
        read_labels(leaves)


def test_numbers_written_as_text_are_numbers(tmp_path):
    (tmp_path / "a.jpg").touch()
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "hole"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": ["22", "30", "5", "6"]}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    assert read_labels(tmp_path).photos[0].xyxy.tolist() == [[22, 30, 27, 36]]


def test_no_root_is_on_two_sides_of_the_split(roots):
    photos = read_labels(roots).photos
    parts = vars(split_by_sample(photos)).values()
    assert all(parts)
    assert sum(map(len, parts)) == len(photos)
    assert sum(len({photo.sample for photo in part}) for part in parts) == 4


def test_map50_is_that_of_pycocotools(roots):
    need("pycocotools")
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    labels, rng = read_labels(roots), np.random.default_rng(0)
    results, flat = [{"marks": []} for _ in labels.photos], []
    for number, photo in enumerate(labels.photos):
        for box, class_id in [*zip(photo.xyxy, photo.mark_classes, strict=True)] * 2:
            box, score = box + rng.normal(0, 3, 4), rng.random()
            results[number]["marks"].append(
                {"xyxy": box, "class": labels.classes[class_id], "confidence": score}
            )
            flat.append([number + 1, *box[:2], *(box[2:] - box[:2]), score, class_id + 1])
    truth = COCO(roots / "labels.json")
    theirs = COCOeval(truth, truth.loadRes(np.array(flat)), "bbox")
    theirs.params.catIds, theirs.params.maxDets = [1, 2], [1, 10, 1000]
    theirs.evaluate()
    theirs.accumulate()
    ours = match(labels.photos, results, labels.classes).map50()
    assert 0.2 < ours == pytest.approx(theirs.eval["precision"][0, :, :, 0, 2].mean(), abs=1e-6)


@pytest.mark.parametrize("model", [LEAF, WEEVIL])
@pytest.mark.parametrize("role", ["segmenter", "detector"])
def test_training_can_go_on_from_a_shipped_network(model, role, tmp_path):
    need("ultralytics")
    import torch

    from pockmark.build.export import export, load_weights
    from pockmark.build.networks import make_network

    bundle = load_bundle(model)
    spec, classes = bundle.spec(role), len(bundle.manifest.classes) if role == "detector" else 1
    images, network = probe_images(role, spec.side_px, 4), make_network(spec.architecture, classes)
    load_weights(network, network_path(bundle.folder, role), torch.from_numpy(images))
    export(network, spec.side_px, tmp_path / "again.onnx")
    again = OpenVinoNetwork((tmp_path / "again.onnx").read_bytes())
    expected = load_network(bundle, role, reference=True)(images)
    assert list(network_faults(again, images, expected, "fp32")) == []


def test_a_killed_run_leaves_no_bundle_and_goes_on_to_one_that_counts(roots, tmp_path):
    need("ultralytics")
    out = tmp_path / "mine"
    call = ["train", roots, "--assay", "holes", "--out", out, "--from", WEEVIL]
    call += ["--minutes", 0.05, "--segmenter-minutes", 0]
    with subprocess.Popen([*POCKMARK, *map(str, call)], stderr=subprocess.DEVNULL) as killed:
        try:
            wait_for((tmp_path / "mine.training/detector.pt").exists, 200)
        finally:
            killed.kill()
    assert not out.exists()
    assert_one_line(run(*call, "--credit", "other"), "other data or options")
    done = run(*call)
    assert done.returncode == 0, done.stderr
    assert "Going on" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
    assert "rendered" in (out / "MODEL_CARD.md").read_text()
    assert json.loads((out / "manifest.json").read_text())["scores"]["map50"] > 0.5
    assert total(Scanner(out).scan(max(read_labels(roots).photos, key=lambda p: len(p.marks)).path))
    assert_one_line(run(*call), "never overwritten")


def test_a_lesion_bundle_trains_both_networks(leaves, tmp_path):
    need("ultralytics")
    brief = ["--minutes", 0.02, "--segmenter-minutes", 0.02, "--from", LEAF]
    done = run("train", leaves, "--assay", "lesions", "--out", tmp_path / "spots", *brief)
    assert done.returncode == 0, done.stderr
    trained, start = load_bundle(tmp_path / "spots"), load_bundle(LEAF)
    assert trained.manifest.segmenter.sha256 != start.manifest.segmenter.sha256
    assert trained.manifest.detector.sha256 != start.manifest.detector.sha256
    assert "severity_rmse" in trained.manifest.scores
