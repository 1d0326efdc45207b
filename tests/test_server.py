"""Against a real `tritonserver`."""

import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from pockmark import BundleError, Scanner, ServerError
from pockmark.inputs.bundle import load_bundle
from pockmark.server.repository import inner_name
from support import (
    LEAF,
    POCKMARK,
    ROOT,
    WEEVIL,
    assert_one_line,
    edited_bundle,
    empty_photo,
    free_port,
    json_lines,
    leaf_photo,
    need,
    root_photo,
    root_scene,
    run,
    saved,
    wait_for,
)


def test_results_equal_those_in_process_with_bad_photos_among_them(server, weevil, leaf):
    bad = [b"", b"text", root_photo()[:40_000], empty_photo()]
    large = saved(np.tile(root_scene().rgb, (2, 1, 1)), "TIFF")
    assert len(large) > 4 * 2**20
    for local, good in ((weevil, [root_photo(1), root_photo(2), large]), (leaf, [leaf_photo(1)])):
        photos = [*good, *bad, *good]
        with Scanner(local.model["name"], server=server) as remote, ThreadPoolExecutor(8) as pool:
            results = list(pool.map(remote.scan, photos))
        assert results == [local.scan(photo) for photo in photos]
        assert all(result["marks"] for result in results[: len(good)])


@pytest.mark.parametrize(
    ("options", "tiles"),
    [({"region": (900, 600, 960, 660)}, range(1, 2)), ({"mm_per_px": 1.9}, range(1000, 5000))],
)
def test_one_tile_and_a_thousand(server, any_scale, options, tiles):
    result = Scanner(any_scale, server=server, **options).scan(root_photo())
    assert result["tiles"] in tiles
    assert result == Scanner(any_scale, **options).scan(root_photo())


def test_the_bundle_is_an_ensemble_whose_tiles_are_batched_across_requests(server):
    detector = inner_name(load_bundle(WEEVIL), "detector")
    with triton.InferenceServerClient(server) as client:
        assert client.get_model_config(WEEVIL).config.platform == "ensemble"

        def calls_minus_batches():
            [stats] = client.get_inference_statistics(detector).model_stats
            return stats.inference_stats.success.count - stats.execution_count

        before = calls_minus_batches()
        with Scanner(WEEVIL, server=server) as remote, ThreadPoolExecutor(8) as pool:
            wait_for(
                lambda: (
                    list(pool.map(remote.scan, [root_photo()] * 16))
                    and calls_minus_batches() > before
                )
            )


def strings(name, *values):
    return triton.InferInput(name, [len(values)], "BYTES").set_data_from_numpy(
        np.array(values, object)
    )


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([("PHOTO", b"a", b"b")], "one photo a request"),
        ([("PHOTO", b"a"), ("OPTIONS", b"{")], "JSON"),
        ([("PHOTO", b"a"), ("OPTIONS", b'{"confidense": 0.5}')], "confidense"),
    ],
)
def test_a_bad_request_is_named_without_a_traceback(server, inputs, words):
    with triton.InferenceServerClient(server) as client:
        with pytest.raises(InferenceServerException, match=words) as raised:
            client.infer(LEAF, [strings(*given) for given in inputs])
        assert ".py" not in str(raised.value)
        assert client.infer(LEAF, [strings("PHOTO", leaf_photo())]).as_numpy("RESULT")[0]


def test_administrative_calls_are_closed(server):
    with triton.InferenceServerClient(server) as client:
        for call in (
            client.get_model_repository_index,
            client.get_system_shared_memory_status,
            client.get_trace_settings,
            client.get_log_settings,
            lambda: client.unload_model(LEAF),
        ):
            with pytest.raises(InferenceServerException, match="restricted"):
                call()


def test_a_model_that_is_not_served_or_has_changed_is_refused(server, tmp_path):
    with pytest.raises(BundleError, match="does not serve"):
        Scanner("maize", server=server)
    changed = edited_bundle(tmp_path / WEEVIL, lambda manifest: manifest.update(confidence=0.99))
    with pytest.raises(BundleError, match="another version"):
        Scanner(changed, server=server)


def test_the_command_and_the_plain_client(server, tmp_path, leaf):
    (tmp_path / "leaf.jpg").write_bytes(leaf_photo())
    expected = [leaf.scan(tmp_path / "leaf.jpg")]
    done = run("scan", tmp_path, "--model", LEAF, "--server", server, "--jsonl")
    assert (done.returncode, json_lines(done.stdout)) == (0, expected)
    script = [sys.executable, ROOT / "clients/scan.py", server, LEAF, "leaf.jpg"]
    assert json_lines(subprocess.check_output(script, cwd=tmp_path, text=True)) == expected


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_serve_listens_on_loopback_alone_and_leaves_nothing(stop, monkeypatch):
    need("pytriton")
    port = free_port()
    with subprocess.Popen(
        [*POCKMARK, "serve", "--model", LEAF, "--port", str(port)], stderr=subprocess.PIPE
    ) as serve:
        try:
            assert b"Ready" in serve.stderr.readline()
            family = psutil.Process(serve.pid).children(recursive=True)
            prefix = re.search(r"prefix-name=(\S+)", " ".join(family[0].cmdline()))[1]
            assert list(Path("/dev/shm").glob(f"{prefix}*"))
            listening = {
                (link.laddr.ip.removeprefix("::ffff:"), link.laddr.port)
                for process in family
                for link in process.net_connections()
                if link.status == psutil.CONN_LISTEN
            }
            assert listening == {("127.0.0.1", port)}
            remote = Scanner(LEAF, server=f"127.0.0.1:{port}")
        finally:
            serve.send_signal(stop)
        assert serve.wait(30) == (-stop if stop == signal.SIGKILL else 0)
    wait_for(lambda: not any(map(is_alive, family)))
    assert not list(Path("/dev/shm").glob(f"{prefix}*"))
    monkeypatch.setitem(remote.engine._patience, "retry_for_s", 0.3)
    with pytest.raises(ServerError, match="no Triton server answers"):
        remote.scan(leaf_photo())


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_serve_refuses_in_one_line(tmp_path):
    need("pytriton")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_one_line(run("serve", "--model", LEAF, "--port", taken.getsockname()[1]), "in use")
    assert_one_line(run("serve", "--model", LEAF, "--host", "192.0.2.1"), "loopback only")
    twin = edited_bundle(tmp_path / LEAF, lambda manifest: None)
    assert_one_line(run("serve", "--model", LEAF, "--model", twin, "--port", 0), "two different")


def test_serve_refuses_numpy_2(monkeypatch):
    need("pytriton")
    from pockmark.server.install import find_triton

    monkeypatch.setattr(np, "__version__", "2.1.0")
    with pytest.raises(ServerError, match="zeroes tensors"):
        find_triton()
