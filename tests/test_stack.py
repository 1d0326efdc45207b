"""HAProxy, two Triton servers, PostgreSQL and daemons, from the shipped configurations."""

import hashlib
import itertools
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
import urllib3
from tritonclient.grpc import service_pb2

from browsing import chromium, visit
from pockmark import AccessError, Scanner
from pockmark.ingest.spool import Spool
from pockmark.inputs.bundle import load_bundle
from pockmark.schema.names import Name
from pockmark.store.capture import new_capture
from pockmark.store.upload import Upload
from rig import Rig, end
from stack import Stack
from stores import made_up
from support import LEAF, ROOT, assert_one_line, call, edited_bundle, leaf_photo, wait_for

SERVICE = service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"]
OPEN = {"ModelInfer", "ServerLive", "ServerReady", "ServerMetadata", "ModelReady", "ModelMetadata"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as running:
        yield running.start_all()
    logs = "".join(file.read_text() for file in running.folder.parent.glob("*/*.log"))
    assert "pm_" not in logs
    assert "Traceback" not in logs


def scanner(stack, token=None):
    return Scanner(LEAF, server=stack.gateway, token=token or stack.admin, ca=stack.ca)


def refusal(stack, path, token, message=b"", **options):
    """The status and the words of a raw gRPC call."""
    tls = grpc.ssl_channel_credentials(stack.ca.read_bytes())
    settings = [("grpc.enable_http_proxy", 0), ("grpc.max_send_message_length", -1)]
    with grpc.secure_channel(stack.gateway[8:], tls, settings) as channel:
        metadata = [("authorization", f"Bearer {token}")] * bool(token)
        try:
            channel.unary_unary(path)(message, metadata=metadata, timeout=60, **options)
        except grpc.RpcError as error:
            return error.code().name, error.details()
    return "OK", ""


def upload_of(photo, path="p1 A.jpg"):
    capture = new_capture(photo, source="bench", path=path, taken_at=1.8e9)
    return Upload(capture=capture, name=Name(), result=made_up(3)).line() + photo


def test_without_a_valid_token_nothing_answers(stack):
    for token in (
        None,
        "wrong",
        stack.admin[:-1],
        hashlib.sha256(stack.admin.encode()).hexdigest(),
    ):
        for method in SERVICE.methods_by_name:
            assert refusal(stack, f"/{SERVICE.full_name}/{method}", token)[0] == "UNAUTHENTICATED"
        infer = f"/{SERVICE.full_name}/ModelInfer"
        assert refusal(stack, infer, token, bytes(9_000_000))[0] == "UNAUTHENTICATED"
        for path in (
            "/",
            "/static/style.css",
            "/rig/captures",
            "/grafana/",
            "/metrics",
            "/healthz",
        ):
            assert stack.ask("GET", path, token).status == 401


def test_with_a_token_no_administrative_call_gets_through(stack):
    before, name = sum(stack.calls()), f"/{SERVICE.full_name}"
    closed = [f"{name}/{method}" for method in set(SERVICE.methods_by_name) - OPEN]
    closed += [f"{name}/ModelInfer/../RepositoryIndex", f"{name}/modelinfer", "/rig/captures"]
    assert len(closed) > 12
    assert {refusal(stack, path, stack.admin)[0] for path in closed} == {"PERMISSION_DENIED"}
    assert sum(stack.calls()) == before
    assert refusal(stack, f"{name}/ServerMetadata", stack.admin)[0] == "OK"
    assert stack.ask("POST", f"{name}/RepositoryIndex", stack.admin).status == 404


def test_a_further_host_opens_only_to_the_gateway(stack):
    def greets(*own):
        context = ssl.create_default_context(cafile=stack.ca)
        context.set_alpn_protocols(["h2"])
        for certificate in own:
            context.load_cert_chain(certificate)
        with socket.create_connection((stack.worker.addresses["gateway"], 8443), 10) as plain:
            try:
                with context.wrap_socket(plain, server_hostname="worker.pockmark.internal") as link:
                    link.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
                    return bool(link.recv(9))
            except OSError:
                return False

    assert greets(stack.site / "gateway/client.pem")
    assert not greets()
    assert not greets(stack.worker.folder / "site/gateway/worker.pem")


def test_the_pages_are_for_web_tokens_and_a_revoked_token_stops_working(stack):
    old = stack.manage("token", "rig-a")
    new = stack.manage("token", "rig-a")
    stack.reload_gateway()
    assert stack.ask("GET", "/", old).status == 403
    assert b"pockmark" in stack.ask("GET", "/", stack.admin).data
    uploaded = stack.ask("POST", "/api/photos?file=web1.jpg", stack.admin, body=leaf_photo(4))
    assert uploaded.json()["problem"] is None
    with scanner(stack, old) as connected:
        stack.manage("revoke", "rig-a", "--keep-newest")
        stack.reload_gateway()
        with pytest.raises(AccessError, match="refused the token"):
            for _ in range(3):  # a call that was already on its way may pass
                connected.scan(leaf_photo())
    assert scanner(stack, new).scan(leaf_photo())["status"] == "ok"


def test_a_browser_works_through_the_gateway(stack):
    login = {"http_credentials": {"username": "anyone", "password": stack.admin}}
    with (
        chromium() as browser,
        visit(browser, stack.gateway, login | {"ignore_https_errors": True}) as page,
    ):
        page.goto("/")
        photo = {"name": "browsed.jpg", "mimeType": "image/jpeg", "buffer": leaf_photo(8)}
        page.locator("[type=file]").last.set_input_files(photo)
        page.locator("h1", has_text="browsed").wait_for()


def test_every_client_speaks_tls_with_a_token(stack, leaf, tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(leaf_photo())
    scan = "scan", tmp_path / "a.jpg", "--model", LEAF, "--server", stack.gateway, "--jsonl"
    assert_one_line(call(*scan), "POCKMARK_TOKEN")
    monkeypatch.setenv("POCKMARK_TOKEN", stack.admin)
    assert_one_line(call(*scan), "certificate of")
    monkeypatch.setenv("POCKMARK_CA", str(stack.ca))
    assert json.loads(call(*scan).stdout) == leaf.scan(tmp_path / "a.jpg")
    plain = [sys.executable, ROOT / "clients/scan.py", stack.gateway, LEAF, tmp_path / "a.jpg"]
    assert json.loads(subprocess.check_output(plain))["counts"] == leaf.scan(leaf_photo())["counts"]
    monkeypatch.setenv("POCKMARK_TOKEN", "wrong")
    assert_one_line(call(*scan), "refused the token")


def test_an_oversized_request_is_refused_before_it_is_read(stack):
    infer = f"/{SERVICE.full_name}/ModelInfer"
    read = stack.metric("haproxy_frontend_bytes_in_total", proxy="door")
    assert refusal(stack, infer, stack.admin, bytes(301_000_001))[0] in (
        "INVALID_ARGUMENT",
        "CANCELLED",
    )
    assert (
        "uncompressed"
        in refusal(stack, infer, stack.admin, bytes(9999), compression=grpc.Compression.Gzip)[1]
    )
    assert stack.metric("haproxy_frontend_bytes_in_total", proxy="door") - read < 10e6
    claim = {"content-length": "350000001"}
    assert stack.ask("PUT", "/rig/captures", stack.admin, headers=claim, body=b"x").status == 413
    with scanner(stack) as client:
        assert client.scan(leaf_photo() + bytes(40_000_000))["status"] == "ok"


def test_an_upload_is_checked_and_idempotent_and_cannot_speak_for_another_rig(stack):
    def send(body):
        posing = {"x-pockmark-client": "other"}
        return stack.ask("PUT", "/rig/captures", stack.admin, body=body, headers=posing)

    assert [send(upload_of(b"photo")).status for _ in range(2)] == [201, 200]
    sources = [r["capture"]["source"] for r in stack.results() if r["source"] == "p1 A.jpg"]
    assert sources == ["admin/bench"]
    for body, words in (
        (upload_of(b"photo")[:-1], "checksum"),
        (upload_of(b"x").replace(b'"counts"', b'"count"'), "counts"),
        (b"\xff", "JSON"),
    ):
        assert (reply := send(body)).status == 400
        assert words in reply.json()["error"]


def test_calls_from_one_client_spread_evenly(stack):
    stack.wait_for_tritons()
    with scanner(stack) as client:
        for workers in (1, 8):
            before = stack.calls()
            with ThreadPoolExecutor(workers) as pool:
                assert {r["status"] for r in pool.map(client.scan, [leaf_photo()] * 40)} == {"ok"}
            calls = [now - then for now, then in zip(stack.calls(), before, strict=True)]
            assert sum(calls) == 40
            assert min(calls) >= (19 if workers == 1 else 13)


def test_overload_gets_a_busy_reply_and_every_photo_is_finished(stack):
    photo = leaf_photo() + bytes(1_500_000)  # more than is on its way when the answer comes
    with scanner(stack) as client, ThreadPoolExecutor(220) as pool:
        assert [r["status"] for r in pool.map(client.scan, [photo] * 230)] == ["ok"] * 230
    assert stack.metric("haproxy_backend_sessions_total", proxy="busy") > 100
    # HAProxy's threads may each take the last slot together.
    assert stack.metric("haproxy_server_max_sessions", proxy="triton") <= 2 * (16 + 2)


def test_with_a_wrong_token_or_certificate_photos_wait_in_the_spool(stack, rig):
    token = stack.configure(rig, "patient", server=None)
    shutil.copy(stack.worker.folder / "site/gateway/worker.pem", rig.folder / "other.pem")
    rig.save("waits.jpg", leaf_photo(5))
    for settings, words in (
        ({"token": token, "ca": "other.pem", "server": None}, "is not trusted"),
        ({"token": "wrong"}, "refused the token"),
    ):
        stack.configure(rig, "patient", **settings)
        daemon = rig.start()
        wait_for(lambda words=words: words in rig.log())
        assert rig.spooled() == 1
        if "ca" in settings:
            end(daemon)
    (rig.folder / "token").write_text(token)
    wait_for(lambda: not rig.spooled())
    assert [r["status"] for r in stack.results() if r["source"] == "waits.jpg"] == ["ok"]
    assert token not in rig.log()


def test_photos_that_the_site_refuses_for_good_are_set_apart_and_starve_no_other(stack, rig):
    stack.configure(rig, "refused", server=None)
    with Spool(rig.store / "spool") as spool:
        for number in range(4):  # with a checksum of no photo, yet with bytes
            capture = new_capture(None, source="bench", path=f"{number}.jpg", taken_at=0, fault="?")
            spool.put(capture, b"bytes")
    rig.save("after the refused.jpg", leaf_photo(6))
    done = rig.once()
    assert (done.returncode, rig.spooled(), len(list(rig.store.glob("spool/refused/*")))) == (
        1,
        0,
        4,
    )
    assert "3.jpg is not in the store" in done.stderr
    assert "the site refused 4 photos" in done.stderr
    assert "after the refused.jpg" in {result["source"] for result in stack.results()}


def test_a_missing_secret_stops_the_start_by_name(stack):
    file = stack.site / "secrets/web_password"
    kept = file.rename(file.with_name("kept"))
    try:
        assert_one_line(stack.run("uploads"), "POCKMARK_PASSWORD_FILE")
    finally:
        kept.rename(file)


def test_faults_and_a_new_model_under_load_lose_and_double_nothing(stack, tmp_path):
    rigs = [stack.enter_context(Rig(tmp_path / name)) for name in ("north", "south")]
    for rig in rigs:
        stack.configure(rig, rig.folder.name)
        rig.start()
    folders, saved = itertools.cycle([stack.site / "incoming", *(r.incoming for r in rigs)]), []

    def own_results():
        return [result for result in stack.results() if result["source"].startswith("load")]

    def feed_until(condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline
            for _ in range(3):
                saved.append(f"load{len(saved)}.jpg")
                (next(folders) / saved[-1]).write_bytes(leaf_photo() + saved[-1].encode())
            time.sleep(0.5)

    def feed(count):
        wanted = len(own_results()) + count
        feed_until(lambda: len(own_results()) >= wanted)

    feed(9)
    with scanner(stack) as client, ThreadPoolExecutor(8) as pool:
        in_flight = pool.map(client.scan, [leaf_photo()] * 40)
        time.sleep(0.3)
        psutil.Process(stack.worker.processes["triton-cpu"].pid).children()[0].send_signal(
            signal.SIGKILL
        )
        assert {result["status"] for result in in_flight} == {"ok"}
    stack.worker.processes["triton-cpu"].wait(60)
    stack.worker.start("triton-cpu")
    feed(9)
    stack.postgres.stop()
    feed_until(lambda: all("store cannot be written" in rig.log() for rig in rigs))
    stack.postgres.start()
    feed(9)
    stack.worker.wait_until_healthy("triton-cpu")
    stack.wait_for_tritons()

    newer = edited_bundle(tmp_path / LEAF, lambda manifest: manifest.update(confidence=0.5), LEAF)
    stack.put_bundle(newer)
    feed_until(lambda: all("Now serving" in host.log("triton-cpu") for host in stack.hosts))
    feed(12)
    wait_for(lambda: len(own_results()) >= len(saved), 120)
    results = own_results()
    assert Counter(result["source"] for result in results) == Counter(saved)
    assert {result["status"] for result in results} == {"ok"}
    digests = {(r["model"]["digest"], r["options"]["confidence"]) for r in results}
    assert digests == {(b.digest, b.manifest.confidence) for b in map(load_bundle, (LEAF, newer))}
    wait_for(lambda: not any(rig.spooled() for rig in rigs))


def test_a_bad_bundle_leaves_the_old_one_serving_even_after_a_restart(stack, tmp_path):
    served, log = scanner(stack).model["digest"], stack.log
    garbage = b"no network"
    checksum = {"sha256": hashlib.sha256(garbage).hexdigest()}
    bad = edited_bundle(
        tmp_path / LEAF, lambda manifest: manifest["detector"].update(checksum), LEAF
    )
    for number, words in enumerate(["checksum", "cannot run"], 1):
        shutil.copytree(bad, stack.site / "models" / LEAF, dirs_exist_ok=True)
        wait_for(lambda number=number: log("triton-cpu").count("goes on serving") == number)
        assert words in log("triton-cpu").splitlines()[-1]
        (bad / "detector.onnx").write_bytes(garbage)
    end(stack.processes["triton-cpu"])
    stack.up("triton-cpu")
    assert Scanner(LEAF, server=f"{stack.addresses['triton-cpu']}:8001").model["digest"] == served
    stack.wait_for_tritons()


def test_a_backup_restores_to_a_new_database(stack):
    def in_tools(*words):
        done = stack.run("tools", "pockmark", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    stack.ask("PUT", "/rig/captures", stack.admin, body=upload_of(b"kept"))
    in_tools("copy", "/store", "/backups/monday")
    in_tools("copy", "/backups/monday", "/backups/restored", "--database", stack.postgres.create())
    live, restored = (
        in_tools("export", s, "--format", "jsonl") for s in ("/store", "/backups/restored")
    )
    assert restored == live != ""
    assert sorted(
        p.name for p in stack.folder.glob("volumes/backups/restored/photos/*/*")
    ) == sorted({os.path.basename(result["capture"]["file"]) for result in stack.results()})


def test_prometheus_has_data_for_every_panel_and_from_remote_rigs(stack, rig):
    stack.configure(rig, "far-rig")
    rig.save("p.jpg", leaf_photo(6))
    (stack.site / "incoming/p.jpg").write_bytes(leaf_photo(7))
    rig.start()
    stack.up("prometheus")

    def query(text):
        address = f"http://{stack.addresses['prometheus']}:9090/api/v1/query"
        return urllib3.request("GET", address, fields={"query": text}).json()["data"]["result"]

    dashboard = json.loads((ROOT / "build/monitoring/grafana/dashboards/pockmark.json").read_text())
    for panel in dashboard["panels"][1:]:  # the first lists alerts, and there are none
        wait_for(lambda panel=panel: query(panel["targets"][0]["expr"]))
    wait_for(lambda: query('pockmark_source_up{rig="far-rig", source="bench"} == 1'))
    assert len(query("up == 1")) == 3
