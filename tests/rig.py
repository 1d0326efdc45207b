"""A daemon, a Triton and a camera as real processes, for the tests and the benchmarks."""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import threading
import time
import urllib.request

import av
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from pockmark.errors import StoreError
from pockmark.store.store import Store
from stores import results_in
from support import LEAF, POCKMARK, free_port, program, run, wait_for

PASSWORD = "s3cr@t!pw"


class Rig(contextlib.ExitStack):
    """A folder with a configuration, a hot folder and a store."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.incoming, self.store = folder, folder / "incoming", folder / "results"
        self.config, self.log_file, self.port = folder / "rig.yaml", folder / "log", free_port()
        self.incoming.mkdir(parents=True)
        self.configure()

    def configure(self, *sources, model=LEAF, **settings):
        sources = list(sources) or [{"name": "bench", "folder": "incoming"}]
        settings = {"model": str(model), "store": "results", "metrics_port": self.port} | settings
        self.config.write_text(yaml.safe_dump(settings | {"sources": sources}))

    def save(self, name, content):
        (self.incoming / name).parent.mkdir(parents=True, exist_ok=True)
        (self.incoming / name).write_bytes(content)

    def once(self):
        return run("ingest", self.config, "--once")

    def launch(self, *arguments):
        environment = os.environ | {"CAMERA_PASSWORD": PASSWORD}
        with self.log_file.open("ab") as log:
            command = [*POCKMARK, *map(str, arguments)]
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        self.callback(end, process)
        return process

    def start(self):
        return self.launch("ingest", self.config)

    def log(self):
        return self.log_file.read_text()

    def events(self, name):
        lines = [line for line in self.log().splitlines(keepends=True) if line.endswith("}\n")]
        return [line for line in map(json.loads, lines) if line["event"] == name]

    def results(self):
        try:
            with Store(self.store) as store:
                return results_in(store)
        except StoreError:
            return []

    def wait_for_results(self, count, timeout_s=90):
        wait_for(lambda: len(self.results()) >= count, timeout_s)
        return self.results()

    def spooled(self):
        return len(list(self.store.glob("spool/queue/*.photo")))

    def metrics_text(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://127.0.0.1:{self.port}/metrics", timeout=5).read().decode()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.metrics_text())
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


def end(process):
    process.terminate()
    process.wait(30)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_at_random(rig, photo, kills, rng):
    """Saves photos while killing the daemon or Triton. Returns their names, once all are done."""
    port, names = free_port(), []
    rig.configure(server=f"127.0.0.1:{port}")
    serve = ["serve", "--model", LEAF, "--port", port]
    daemon, triton = rig.start(), rig.launch(*serve)
    for kill in range(kills):
        for _ in range(12):
            names.append(f"p{len(names)} A.jpg")
            rig.save(names[-1], photo + names[-1].encode())
        # Most kills fall among photos that are on their way; the others during a start.
        if rng.random() < 0.75:
            done = len(rig.events("result"))
            wait_for(
                lambda done=done: (
                    len(rig.events("result")) > done or len(rig.results()) == len(names)
                ),
                90,
            )
            time.sleep(rng.uniform(0, 0.15))
        else:
            time.sleep(rng.uniform(0, 1.5))
        if kill % 3 < 2:
            daemon.kill()
            daemon.wait()
            daemon = rig.start()
        else:
            wait_for(psutil.Process(triton.pid).children)[0].send_signal(signal.SIGKILL)
            triton.wait(60)
            triton = rig.launch(*serve)
    rig.wait_for_results(len(names), 180)
    wait_for(lambda: not rig.spooled())
    return names


class Mediamtx(contextlib.ExitStack):
    """A real streaming server on loopback. Reading needs a password."""

    def __init__(self, folder):
        super().__init__()
        self.program = program("mediamtx", "mediamtx, from conda-forge")
        self.ports = {scheme: free_port() for scheme in ("rtsp", "rtmp", "srt")}
        self.folder = folder
        settings = {"logLevel": "error", "rtspTransports": ["tcp"], "paths": {"all_others": None}}
        settings |= dict.fromkeys(["hls", "webrtc"], False)
        settings |= {f"{scheme}Address": f"127.0.0.1:{port}" for scheme, port in self.ports.items()}
        settings["authInternalUsers"] = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ]
        (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
        self.start()

    def start(self):
        self.process = subprocess.Popen([self.program, "mediamtx.yml"], cwd=self.folder)
        self.callback(end, self.process)
        wait_for(lambda: listens(self.ports["rtsp"]), 10)

    def url(self, scheme, path):
        address, secret = f"127.0.0.1:{self.ports[scheme]}", "${CAMERA_PASSWORD}"
        return {
            "rtsp": f"rtsp://admin:{secret}@{address}/{path}",
            "rtmp": f"rtmp://{address}/{path}?user=admin&pass={secret}",
            "srt": f"srt://{address}?streamid=read:{path}:admin:{secret}",
        }[scheme]

    def publish(self, video, path, **options):
        publisher = Publisher(video, f"rtsp://127.0.0.1:{self.ports['rtsp']}/{path}", **options)
        self.callback(publisher.stop)
        return publisher


class Publisher(threading.Thread):
    """Plays a video file in real time. Until `play`, it repeats its first frame."""

    def __init__(self, video, url, *, loop=False, start_s=0):
        super().__init__(daemon=True)
        self.video, self.url, self.loop, self.start_s = video, url, loop, start_s
        self.playing, self.stopped, self.passes = threading.Event(), threading.Event(), []
        self.start()

    def play(self):
        self.playing.set()

    def stop(self):
        self.stopped.set()
        self.join()

    def run(self):
        with av.open(self.video) as file, contextlib.suppress(av.FFmpegError, OSError):
            template = file.streams.video[0]
            with av.open(self.url, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
                self._send(
                    out, out.add_stream_from_template(template), round(float(template.average_rate))
                )

    def _send(self, out, stream, fps):
        began, sent, first = time.time(), 0, self.start_s * fps
        while self.loop or not self.passes:
            whole = self.playing.is_set()
            self.passes += [began + sent / fps] * whole
            with av.open(self.video) as file:
                packets = (packet for packet in file.demux(video=0) if packet.size)
                for packet in itertools.islice(packets, first, None if whole else first + 1):
                    if self.stopped.wait(max(0, began + sent / fps - time.time())):
                        return
                    packet.pts = packet.dts = round(sent / fps / float(packet.time_base))
                    packet.stream, sent = stream, sent + 1
                    out.mux(packet)
