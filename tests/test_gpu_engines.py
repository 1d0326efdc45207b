"""Caching, refusing and batching. No plan can run without a GPU, so OpenVINO stands in for one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from pockmark.errors import EngineError
from pockmark.gpu.agreement import result_faults
from pockmark.gpu.engines import engine_plans
from pockmark.inputs.bundle import load_bundle
from pockmark.runtimes.batcher import Batcher
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork
from pockmark.schema.options import Options
from support import LEAF, WEEVIL, assert_one_line, leaf_photo, root_photo, run, wait_for

compiled = cache(OpenVinoNetwork)


class StandIn:
    def __init__(self, name="H100 sm90", version="11.4", spoil=lambda images: images):
        self.name, self.tensorrt_version, self.spoil = name, version, spoil
        self.builds, self.batches, self.loads = 0, set(), True

    def build(self, onnx_bytes):
        self.builds += 1
        return onnx_bytes

    def can_load(self, plan):
        return self.loads

    def run(self, plan, images):
        self.batches.add(len(images))
        return compiled(plan)(self.spoil(images))


@pytest.fixture(autouse=True)
def engine_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POCKMARK_CACHE", str(tmp_path))
    monkeypatch.setattr("pockmark.gpu.engines.MAX_BATCH", 9)


def test_engines_are_kept_until_stale_or_damaged(tmp_path):
    bundle, gpu = load_bundle(WEEVIL), StandIn()
    plans = engine_plans(bundle, "fp16", gpu)
    assert gpu.batches == {1, 7, 9}
    assert (engine_plans(bundle, "fp16", gpu), gpu.builds) == (plans, 2)
    [kept] = tmp_path.rglob("detector-*")
    kept.write_bytes(kept.read_bytes()[:-1])
    assert (engine_plans(bundle, "fp16", gpu), gpu.builds) == (plans, 3)
    gpu.loads = False
    assert (engine_plans(bundle, "fp16", gpu), gpu.builds) == (plans, 5)
    for other, model in [
        (StandIn("L4 sm89"), WEEVIL),
        (StandIn(version="11.5"), WEEVIL),
        (StandIn(), LEAF),
    ]:
        engine_plans(load_bundle(model), "fp16", other)
        assert other.builds == 2


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda images: np.repeat(images[:1], len(images), axis=0), "batch 7, image 1"),
        (lambda images: images if len(images) < 9 else images[:8], "batch 9 its outputs"),
        (np.zeros_like, "batch 1"),
    ],
    ids=["serves only the first image", "drops the last", "zeroed"],
)
def test_an_engine_that_disagrees_is_refused_and_not_kept(
    tmp_path, monkeypatch, precision, spoil, words
):
    # Left in float, so that the only error is the one put in.
    monkeypatch.setattr("pockmark.gpu.engines.with_precision", lambda network, _: network)
    with pytest.raises(EngineError, match=words):
        engine_plans(load_bundle(WEEVIL), precision, StandIn(spoil=spoil))
    assert not list(tmp_path.rglob(f"*-{precision}-*"))


def test_results_that_differ_do_not_agree(weevil):
    result = weevil.engine(root_photo(), Options())
    fewer = result.but(marks=result.marks[3:])
    assert list(result_faults(result, result, 0.4)) == []
    assert "missing" in next(result_faults(fewer, result, 0.4))
    assert "extra" in next(result_faults(result, fewer, 0.4))
    assert "status" in next(result_faults(weevil.engine(b"", Options()), result, 0.4))


def test_asking_for_a_gpu_that_is_not_there_never_falls_back(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "leaf.jpg").write_bytes(leaf_photo())
    assert_one_line(run("scan", tmp_path, "--model", LEAF, "--device", "cuda"), "GPU")
    assert_one_line(run("build", "--model", LEAF), "NVIDIA GPU")
    assert_one_line(run("serve", "--model", LEAF, "--device", "cuda"), "NVIDIA GPU")


def test_waiting_calls_are_batched_and_a_bad_one_fails_alone():
    batches, go = [], threading.Event()

    def invert(jobs):
        batches.append(jobs)
        go.wait()
        return [1 / job for job in jobs]

    batcher = Batcher(invert, limit=3, size_of=lambda job: 1)
    with ThreadPoolExecutor(5) as pool:
        calls = [pool.submit(batcher, 1)]
        wait_for(lambda: batches)
        calls += [pool.submit(batcher, job) for job in (2, 0, 4, 5)]
        wait_for(lambda: len(batcher._waiting) == 4)
        go.set()
    assert isinstance(calls.pop(2).exception(), ZeroDivisionError)
    assert [call.result() for call in calls] == [1, 0.5, 0.25, 0.2]
    assert max(map(len, batches)) == 3
