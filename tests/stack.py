"""Runs the shipped Compose files' services as local processes.

Commands, variables, health checks and configuration files are those that `docker-compose config`
gives. Only places change: a mount becomes a folder, and a service an address of 127.0.0.0/8.
"""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import ssl
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import patch

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from pockmark.store.store import Store
from postgres import Postgres
from rig import end
from stores import results_in
from support import LEAF, ROOT, need, program, succeed, wait_for

_SETTINGS = (".cfg", ".yml", ".yaml")
_IMAGE_ENTRY_POINT = "/opt/nvidia/nvidia_entrypoint.sh"  # which only runs its arguments


def checkout(folder):
    shutil.copytree(ROOT / "build", folder / "build")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    return folder


def compose(folder, *options):
    command = [program("docker-compose", "docker-compose, from conda-forge"), *options, "config"]
    done = subprocess.run(
        [*command, "--format", "json"], cwd=folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def new_network():
    return f"127.{random.SystemRandom().randrange(1, 255)}.{os.getpid() % 256}"


class Host(contextlib.ExitStack):
    """One machine. Its gateway has the first address of its network."""

    def __init__(self, folder, network, *profiles):
        super().__init__()
        self.folder, self.processes = folder, {}
        self.project = compose(folder, *(f"--profile={name}" for name in profiles))
        self.services = self.project["services"]
        names = dict.fromkeys(["gateway", "grafana", "triton-gpu0", *self.services])
        self.addresses = {name: f"{network}.{n}" for n, name in enumerate(names, 1)}

    def _mounts(self, name):
        service = self.services[name]
        mounts = {
            own["target"]: Path(self.project["secrets"][own["source"]]["file"])
            for own in service.get("secrets", [])
        }
        for volume in service.get("volumes", []):
            mounts[volume["target"]] = self.folder / "volumes" / volume["source"]
            mounts[volume["target"]].mkdir(parents=True, exist_ok=True)
        return mounts

    def _translator(self, name):
        """Mounts that hold settings are copied, with the same changes of place."""
        sources, own = self._mounts(name), self.folder / "containers" / name
        copied = {
            target: [file for file in (source, *source.rglob("*")) if file.is_file()]
            for target, source in sources.items()
            if any(file.suffix in _SETTINGS for file in (source, *source.glob("*")))
        }
        places = sources | {target: own / target[1:] for target in copied}
        paths = re.compile(rf"(?<![\w./])({'|'.join(map(re.escape, places))})(?![\w.])")
        hosts = re.compile(rf"(?<![\w-])({'|'.join(self.addresses)})(?=:\d)")

        def translate(text):
            text = paths.sub(lambda found: str(places[found[1]]), text)
            text = hosts.sub(lambda found: self.addresses[found[1]], text)
            return re.sub(r"\b(0\.0\.0\.0|127\.0\.0\.1)\b", self.addresses[name], text)

        for target, files in copied.items():
            for file in files:
                copy = places[target] / file.relative_to(sources[target])
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(translate(file.read_text()))
        return translate

    def _invocation(self, name, words=None):
        service, translate = self.services[name], self._translator(name)
        words = words or [*(service.get("entrypoint") or []), *service["command"]]
        first, *rest = (translate(word) for word in words if word != _IMAGE_ENTRY_POINT)
        variables = {key: translate(text) for key, text in service.get("environment", {}).items()}
        plain = {
            key: text for key, text in os.environ.items() if key.endswith("PATH") or key == "HOME"
        }
        return [
            sys.executable if first == "python" else program(first, first),
            *rest,
        ], plain | variables

    def run(self, name, *words):
        command, variables = self._invocation(name, words)
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)

    def start(self, name):
        command, variables = self._invocation(name)
        if name == "postgres":
            password = Path(variables["POSTGRES_PASSWORD_FILE"]).read_text()
            options = variables["POSTGRES_INITDB_ARGS"].split(), command[1:]
            server = Postgres(
                variables["POSTGRES_USER"], password, *options, self.addresses[name], 5432
            )
            self.postgres = self.enter_context(server)
            return
        with (self.folder / f"{name}.log").open("ab") as log:
            quiet = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes[name] = subprocess.Popen(command, env=variables, **quiet)
        self.callback(end, self.processes[name])

    def wait_until_healthy(self, *names):
        for name in names:
            _, *check = self.services[name]["healthcheck"]["test"]

            def is_healthy(name=name, check=check):
                assert name == "postgres" or self.processes[name].poll() is None, self.log(name)
                return self.run(name, *check).returncode == 0 or threading.Event().wait(0.4)

            wait_for(is_healthy, 240)

    def up(self, *names):
        for name in names:
            self.start(name)
        self.wait_until_healthy(*names)

    def reload_gateway(self):
        self._translator("gateway")
        loads = self.log("gateway").count("Loading success")
        self.processes["gateway"].send_signal(signal.SIGUSR2)
        wait_for(lambda: self.log("gateway").count("Loading success") > loads)
        # Until the old process has let go of its ports, either may answer.
        wait_for(lambda: self.log("gateway").count("Proxy inside stopped") >= loads)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def metric(self, name, **labels):
        text = urllib3.request("GET", f"http://{self.addresses['gateway']}:8405/metrics").data
        samples = (s for own in text_string_to_metric_families(text.decode()) for s in own.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


class Stack(Host):
    """A site with a further host, each with one Triton."""

    def __init__(self, folder, models=(LEAF,), *, has_worker=True):
        need("pytriton", "psycopg", "cryptography", "fastapi")
        network, far_network = new_network(), new_network()
        self.site, self.gateway = (
            checkout(folder / "site-host") / "site",
            f"https://{network}.1:8443",
        )
        self.admin = self.manage("init", f"{network}.1", *(f"--model={model}" for model in models))
        self.ca, self.worker = self.site / "ca.pem", None
        super().__init__(folder / "site-host", network, "cpu", "monitoring", "tools")
        self.store = self.folder / "volumes/store"
        if has_worker:
            self.manage("add-host", f"{far_network}.1")
            far = checkout(folder / "far-host")
            shutil.copytree(self.site / "hosts" / f"{far_network}.1", far, dirs_exist_ok=True)
            self.worker = self.enter_context(Host(far, far_network))
        self.hosts = [self, self.worker] if self.worker else [self]

    def manage(self, *words):
        return succeed("site", *words, "--folder", self.site).stdout.strip()

    def start_all(self):
        for host in self.hosts:
            host.start("triton-cpu")
        self.up("postgres")
        done = self.run("migrate")
        assert done.returncode == 0, done.stderr
        self.up("uploads")
        for host in self.hosts[::-1]:
            host.wait_until_healthy("triton-cpu")
            host.up("gateway")
        self.wait_for_tritons()
        self.up("web", "ingest")
        return self

    def wait_for_tritons(self, count=None):
        wanted = len(self.hosts) if count is None else count
        checked = {"proxy": "triton", "state": "L7OK"}
        wait_for(lambda: self.metric("haproxy_server_check_status", **checked) == wanted, 30)

    def put_bundle(self, folder):
        for host in self.hosts:
            shutil.copytree(folder, host.folder / "site/models" / folder.name, dirs_exist_ok=True)

    def calls(self):
        """So far, for each Triton."""
        names = ["cpu", *(f"host-{host.addresses['gateway']}" for host in self.hosts[1:])]
        return [self.metric("haproxy_server_sessions_total", server=name) for name in names]

    def ask(self, method, path, token=None, **options):
        pool = urllib3.PoolManager(ssl_context=ssl.create_default_context(cafile=self.ca))
        headers = urllib3.make_headers(basic_auth=token and f"anyone:{token}") | {"x-pockmark": "1"}
        headers |= options.pop("headers", {})
        return pool.request(method, self.gateway + path, headers=headers, retries=False, **options)

    @contextlib.contextmanager
    def opened(self):
        variable = {"POCKMARK_DATABASE_PASSWORD": self.postgres.password}
        with patch.dict(os.environ, variable), Store(self.store) as store:
            yield store

    def results(self):
        with self.opened() as store:
            return results_in(store)

    def configure(self, rig, name, *sources, token=None, **settings):
        """Makes a rig a remote one of this site."""
        if token is None:
            token = self.manage("token", name)
            self.reload_gateway()
        (rig.folder / "token").write_text(token)
        remote = {"server": self.gateway, "store": self.gateway, "spool": "results/spool"}
        rig.configure(*sources, **remote | {"token_file": "token", "ca": str(self.ca)} | settings)
        return token
