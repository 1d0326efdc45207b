import json
import shutil
import subprocess
from collections import Counter

import av
import numpy as np
import pytest
from PIL import Image

from pockmark import Scanner
from pockmark.gpu.agreement import network_faults, probe_images
from pockmark.inputs.bundle import load_bundle
from pockmark.pipeline.shape import Shape
from pockmark.render.leaf import photograph_leaf
from pockmark.runtimes.openvino_runtime import load_network
from pockmark.training.examples import PlotExamples, TileExamples
from pockmark.training.patches import Patch, save_patch
from support import (
    LEAF,
    POCKMARK,
    WEEVIL,
    assert_one_line,
    call,
    empty_photo,
    json_lines,
    leaf_photo,
    need,
    succeed,
    total,
    wait_for,
)


def write_leaves(folder):
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for seed in range(4):
        scene = photograph_leaf(seed)
        mask = scene.organs[0].paint((2048, 1024))[..., None] * np.uint8([0, 176, 0])
        for x0, y0, x1, y1 in scene.xyxy.astype(int):
            mask[y0:y1, x0:x1] = (255, 0, 0)
        (folder / f"images/{seed}.JPG").write_bytes(leaf_photo(seed))
        Image.fromarray(mask).save(folder / f"masks/{seed}_mask.png")
    return folder


def test_a_rare_class_is_oversampled_and_some_tiles_are_clean(tmp_path):
    whole, mark = Shape.of_box([0, 0, 600, 600]), Shape.of_box([290, 290, 310, 310])
    file = save_patch(tmp_path, np.full((600, 600, 3), 99, np.uint8), []).file
    patches = [Patch(file, [whole], [mark], [int(n == 0)]) for n in range(50)]
    examples, rng = TileExamples(patches, "boxes", 2), np.random.default_rng(0)
    seen = Counter(tuple(examples(rng, 128).classes) for _ in range(400))
    assert seen[1,] / seen[0,] > 5 / 49
    assert 0.2 < seen[()] / 400 < 0.6


def test_views_are_dropped_whatever_the_score(tmp_path):
    view = save_patch(tmp_path, np.full((99, 99, 3), 99, np.uint8), [Shape.of_box([0, 0, 99, 99])])
    examples, rng = PlotExamples([[view, view]] * 2, [0, 1]), np.random.default_rng(0)
    drawn = [examples(rng, 32) for _ in range(100)]
    assert all(example.rgb[:32].any() for example in drawn)
    assert len({(example.classes[0], example.rgb[32:].any()) for example in drawn}) == 4


@pytest.mark.parametrize(
    ("model", "role"), [(LEAF, "segmenter"), (LEAF, "detector"), (WEEVIL, "detector")]
)
def test_training_can_go_on_from_a_shipped_network(model, role, tmp_path):
    need("ultralytics")
    import torch

    from pockmark.training.export import export
    from pockmark.training.networks import Job, Start, new_learner

    bundle = load_bundle(model)
    spec = bundle.spec(role)
    images = probe_images(role, spec.side_px, 4)
    job = Job(
        role, spec.architecture, spec.class_count, spec.side_px, 0, None, Start.of(bundle, role)
    )
    again = export(new_learner(job, torch.from_numpy(images))[0], images, tmp_path / "again.onnx")
    expected = load_network(bundle, role, reference=True)(images)
    assert list(network_faults(again, images, expected, "fp32")) == []


def test_a_killed_run_leaves_no_bundle_and_goes_on_to_one_that_counts(rendered, tmp_path):
    need("ultralytics")
    roots, out = rendered("sections", 6, 2), tmp_path / "my roots"
    command = ["train", roots, "--assay", "holes", "--out", out, "--from", WEEVIL]
    command += ["--minutes", 0.15, "--segmenter-minutes", 0]
    with subprocess.Popen([*POCKMARK, *map(str, command)], stderr=subprocess.DEVNULL) as killed:
        try:
            wait_for(lambda: any(tmp_path.glob("*.training/*.pt")), 200)
            assert_one_line(call(*command), "another run")
        finally:
            killed.kill()
    assert not out.exists()
    assert_one_line(call(*command, "--organ-size", 400), "other data or options")
    assert "Going on" in succeed(*command).stderr
    assert list(tmp_path.iterdir()) == [out]
    assert "rendered" in (out / "MODEL_CARD.md").read_text()
    assert load_bundle(out).manifest.scores["map50"] > 0.5
    results = list(Scanner(out).scan_all(roots))
    assert sum(map(total, results)) > 100
    assert results[0]["model"]["name"] == "my-roots"
    assert_one_line(call(*command), "--overwrite")
    assert_one_line(call(*command, "--out", roots, "--overwrite"), "not a bundle")


def test_a_lesion_bundle_trains_both_networks_and_replaces_only_when_asked(tmp_path):
    need("ultralytics")
    out = shutil.copytree(load_bundle(LEAF).folder, tmp_path / "spots")
    brief = ["--minutes", 0.05, "--from", LEAF, "--overwrite"]
    succeed("train", write_leaves(tmp_path / "leaves"), "--assay", "lesions", "--out", out, *brief)
    trained, start = load_bundle(out), load_bundle(LEAF)
    assert all(trained.spec(role).sha256 != start.spec(role).sha256 for role in start.roles)
    assert {"severity_rmse", "pixel_iou"} <= set(trained.manifest.scores)


def test_canopy_end_to_end_on_the_real_tomato_files(data, tmp_path):
    need("ultralytics")
    folder, out = data / "tomato-canopy", tmp_path / "tomato"
    succeed("train", folder, "--assay", "canopy", "--out", out, "--minutes", 0.05)
    results = json_lines(succeed("scan", folder, "--model", out, "--jsonl").stdout)
    assert [(r["status"], list(r["counts"]), r["damaged_pct"]) for r in results] == [
        ("ok", ["green", "red"], None)
    ] * 6


@pytest.fixture(scope="module")
def plots(rendered, tmp_path_factory):
    """Barely trained: `make bench` measures how well it learns."""
    need("ultralytics")
    folder, out = rendered("plots", 5, 0.3), tmp_path_factory.mktemp("bundles") / "plots"
    options = ["--minutes", 0.05, "--whole-photo", "--backbone", "none"]
    succeed("train", folder, "--assay", "plot-score", "--out", out, *options)
    return folder, Scanner(out), out


def test_a_plot_is_scored_from_one_view_two_or_a_video(plots, tmp_path):
    folder, scanner, _ = plots
    top, bottom = (folder / f"plot7002-003 {side}.jpg" for side in ("top", "bottom"))
    with av.open(tmp_path / "p1.mp4", "w") as video:
        first = Image.open(top).resize((672, 448))
        stream = video.add_stream("libx264", 10, width=672, height=448)
        for picture in [first] * 8 + [Image.open(bottom).resize(first.size)] * 8:
            video.mux(stream.encode(av.VideoFrame.from_image(picture)))
        video.mux(stream.encode())
    both, [filmed] = scanner.scan(top, bottom), scanner.scan_all(tmp_path)
    for result, views in ((scanner.scan(top), 1), (both, 2), (filmed, 8)):
        chances = result["probabilities"]
        assert (result["views"], list(chances)) == (views, ["1", "3", "5", "7", "9"])
        assert sum(chances.values()) == pytest.approx(1, abs=1e-3)
        assert chances[str(result["score"])] == max(chances.values())
    assert scanner.scan(bottom, top)["probabilities"] == pytest.approx(
        both["probabilities"], abs=2e-4
    )
    broken = scanner.scan(top, empty_photo()[:900])
    assert (broken["status"], broken["score"], broken["error"][:6]) == ("error", None, "view 2")
    assert "video" in scanner.scan((tmp_path / "p1.mp4").read_bytes()[:2000])["error"]


def test_plots_through_triton_a_store_and_an_evaluation(plots, tmp_path):
    need("pytriton")
    from pockmark.server.launch import serving

    folder, scanner, out = plots
    expected = list(scanner.scan_all(folder))
    assert [result["views"] for result in expected] == [2] * 5
    with serving([load_bundle(out)], port=0) as server:
        assert list(Scanner(out, server=server.address).scan_all(folder)) == expected
    table = succeed(
        "scan", folder, "--model", out, "--store", tmp_path / "store", "--out", tmp_path
    )
    assert "P(9)" in table.stdout
    assert "probability_9" in (tmp_path / "results.csv").read_text()
    stored = json_lines(succeed("export", tmp_path / "store", "--format", "jsonl").stdout)
    assert Counter((r["sample"], r["views"]) for r in stored).most_common()[-1][1] == 2
    report = succeed("evaluate", folder, "--model", out, "--out", tmp_path, "--jsonl").stdout
    assert len(json.loads(report)["photos"]) == 1


def test_the_scorer_builds_as_an_engine_and_runs_in_pytorch(plots):
    need("tensorrt_rtx", "onnx2torch")
    import tensorrt_rtx
    import torch

    from pockmark.gpu.engines import with_precision
    from pockmark.gpu.tensorrt import build_plan
    from pockmark.runtimes.torch_network import convert

    bundle, images = load_bundle(plots[2]), probe_images("scorer", 224, 2)
    assert build_plan(tensorrt_rtx, with_precision(bundle.onnx("scorer"), "fp16"))
    [got] = convert(bundle.onnx("scorer"), torch.device("cpu"))[0](torch.from_numpy(images))
    expected = load_network(bundle, "scorer")(images)["probabilities"]
    np.testing.assert_allclose(got, expected, atol=1e-3)
