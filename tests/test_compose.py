"""The deployed files, checked by the programs that read them, and the making of a site."""

import re
import stat
import subprocess

import pytest

from stack import checkout, compose
from support import LEAF, ROOT, assert_one_line, call, need, program, succeed


@pytest.fixture
def site(tmp_path):
    need("cryptography")
    folder = checkout(tmp_path / "host") / "site"
    succeed("site", "init", "lab.example", "--model", LEAF, "--gpus", 2, "--folder", folder)
    return folder


def test_each_gpu_has_its_own_service_here_and_on_a_further_host(site, tmp_path):
    succeed("site", "add-host", "far.example:9443", "--gpus", 3, "--folder", site)
    far = checkout(tmp_path / "far")
    (site / "hosts/far.example/.env").rename(far / ".env")
    for folder, count in ((site.parent, 2), (far, 3)):
        tritons = {n: own for n, own in compose(folder)["services"].items() if "triton" in n}
        devices = [
            own["deploy"]["resources"]["reservations"]["devices"] for own in tritons.values()
        ]
        assert [device["device_ids"] for [device] in devices] == [[str(n)] for n in range(count)]
    assert compose(far)["services"]["gateway"]["ports"][0]["published"] == "9443"
    servers = (site / "gateway/servers.cfg").read_text()
    assert "triton-gpu1:8001" in servers
    assert re.search(r"far.example:9443 .* verify required", servers)


def test_the_gpu_service_differs_from_the_tested_one_only_in_its_device(site):
    services = compose(site.parent, "--profile=cpu", "--profile=gpu")["services"]
    cpu, gpu = services["triton-cpu"], services["triton-gpu0"]
    assert gpu["command"] == [*cpu["command"][:-1], "cuda"]
    assert {key for key in gpu if gpu[key] != cpu.get(key)} == {
        "command",
        "deploy",
        "profiles",
        "volumes",
    }
    assert [v["target"] for v in gpu["volumes"]] == [v["target"] for v in cpu["volumes"]]


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_every_service_is_pinned_watched_and_shut_in(site, profile):
    project = compose(site.parent, f"--profile={profile}", "--profile=monitoring")
    for name, service in project["services"].items():
        image = service.get("image") or (ROOT / service["build"]["dockerfile"]).read_text()
        assert re.search(r"(?m)^(FROM \S+:|ARG TRITON_TAG=|\S+:v?)\d+\.\d+", image)
        assert service["user"].partition(":")[0] not in ("", "0", "root")
        assert bool(service.get("ports")) == (name == "gateway")
        assert ("outside" in service["networks"]) == (name in ("gateway", "ingest"))
        assert name == "migrate" or (
            service["restart"] == "unless-stopped" and service["healthcheck"]
        )
        assert "triton" not in name or int(service["shm_size"]) >= 2**30
        assert not any(
            key.endswith(("PASSWORD", "TOKEN")) for key in service.get("environment", {})
        )
    assert project["networks"]["inside"]["internal"]


def test_secrets_are_made_once_and_closed_to_other_users(site):
    before = {file: file.read_bytes() for file in site.rglob("*") if file.is_file()}
    assert stat.S_IMODE(site.stat().st_mode) == 0o700
    assert len({file.read_text() for file in site.glob("secrets/*")}) == 3
    assert_one_line(call("site", "init", "a", "--model", LEAF, "--folder", site), "set up already")
    assert before == {file: file.read_bytes() for file in site.rglob("*") if file.is_file()}
    token = succeed("site", "token", "rig-1", "--folder", site).stdout.strip()
    assert not any(
        token.encode() in file.read_bytes() for file in site.rglob("*") if file.is_file()
    )
    assert "rig-1" in succeed("site", "tokens", "--folder", site).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["token", "a b,web"], "letters, digits"),
        (["revoke", "nobody"], "no client is named"),
        (["revoke", "site"], "rotate it instead"),
        (["add-host", "a\n    server b"], "not a host's name"),
        (["renew", "https://a:8443"], "leave out any port"),
    ],
)
def test_wrong_calls(site, words, cause):
    assert_one_line(call("site", *words, "--folder", site), cause)


def test_the_dockerfiles_pass_hadolint():
    files = list(ROOT.glob("build/*Dockerfile"))
    done = subprocess.run([program("hadolint", "hadolint"), *files], capture_output=True, text=True)
    assert (len(files), done.returncode) == (2, 0), done.stdout


def test_each_alert_fires_when_it_should():
    command = [program("promtool", "promtool, from Prometheus"), "test", "rules", "alerts.yml"]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
