"""A whole site, from the shipped configurations: what its parts cost, and how it bears faults."""

import contextlib
import itertools
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from common import LEAF, WEEVIL, real, rendered, row, seconds
from pockmark import Scanner
from pockmark.ingest.uplink import Uplink
from pockmark.inputs.files import find_photos
from pockmark.schema.names import Name
from pockmark.schema.options import Options
from pockmark.store.capture import new_capture
from pockmark.system.access import Credentials
from rig import Rig
from stack import Stack
from support import edited_bundle, leaf_photo, wait_for


@contextlib.contextmanager
def running(*models: str, has_worker: bool = True) -> Iterator[Stack]:
    with (
        tempfile.TemporaryDirectory() as name,
        Stack(Path(name), models, has_worker=has_worker) as stack,
    ):
        yield stack.start_all()


def family(process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return [own := psutil.Process(process.pid), *own.children(recursive=True)]
    return []


def megabytes(*processes) -> float:
    """Shared pages are shared out, so that the sum is the machine's."""
    total = 0
    for member in itertools.chain(*map(family, processes)):
        with contextlib.suppress(psutil.Error):
            total += member.memory_full_info().pss
    return total / 1e6


def core_s(process) -> float:
    return sum(sum(member.cpu_times()[:4]) for member in family(process))


def gateway() -> None:
    """photos a second straight to one Triton and through the gateway, in turn, as medians of 5"""
    sets = [
        ("tubers", WEEVIL, find_photos([real("tubers")]) * 3),
        ("rendered 24 MP sections", WEEVIL, find_photos([rendered("sections", 4, 24)]) * 4),
        ("coffee leaves", LEAF, find_photos([real("coffee-leaves/images/val")]) * 2),
    ]
    with running(WEEVIL, LEAF, has_worker=False) as stack:
        for name, model, files in sets:
            direct = Scanner(model, server=f"{stack.addresses['triton-cpu']}:8001")
            both = direct, Scanner(model, server=stack.gateway, token=stack.admin, ca=stack.ca)
            list(direct.scan_files(files))
            used_s = core_s(stack.processes["gateway"])
            times = [
                [seconds(lambda s=s, f=files: list(s.scan_files(f))) for s in both]
                for _ in range(5)
            ]
            used_ms = (core_s(stack.processes["gateway"]) - used_s) * 1000 / 5 / len(files)
            rates = len(files) / np.median(times, axis=0)
            cost = 1 - median(straight / through for straight, through in times)
            row(
                name,
                f"{rates[0]:.1f} and {rates[1]:.1f}: {cost:.1%} less; "
                f"HAProxy {used_ms:.1f} core ms a photo",
            )
        _uploads(stack, sets[1][2][0].path.read_bytes())
        for name, process in (*stack.processes.items(), ("postgres", stack.postgres.process)):
            row(f"MB of {name}", f"{megabytes(process):.0f}")


def _uploads(stack: Stack, photo: bytes, count: int = 200) -> None:
    result = Scanner(WEEVIL).engine(photo, Options())
    parts = {name: stack.processes[name] for name in ("gateway", "uploads")}
    parts["postgres"] = stack.postgres.process

    def send(uplink: Uplink, number: int) -> None:
        data = photo + b"%d" % number
        capture = new_capture(data, source="bench", path=f"{number}.jpg", taken_at=time.time())
        assert uplink.commit(capture, Name(), data, result)

    def size_bytes() -> int:
        with stack.opened() as store, store.database.reading() as connection:
            return connection.exec_driver_sql("SELECT pg_database_size('pockmark')").scalar()

    before, before_bytes = {name: core_s(process) for name, process in parts.items()}, size_bytes()
    with (
        Uplink(stack.gateway, Credentials(stack.admin, ca=stack.ca)) as uplink,
        ThreadPoolExecutor(6) as pool,
    ):
        took_s = seconds(lambda: list(pool.map(partial(send, uplink), range(count))))
    used = (f"{n} {(core_s(own) - before[n]) * 1000 / count:.1f}" for n, own in parts.items())
    row(
        f"uploads of {len(photo) / 1e6:.1f} MB, {len(result.marks)} marks",
        f"{count / took_s:.0f} a second",
    )
    row("core ms an upload", ", ".join(used))
    row("kB of database an upload", f"{(size_bytes() - before_bytes) / count / 1000:.0f}")


def _with_rigs(stack: Stack, count: int) -> tuple[list[Rig], list]:
    rigs = [stack.enter_context(Rig(stack.folder.parent / f"rig{n}")) for n in range(count)]
    for rig in rigs:
        stack.configure(rig, rig.folder.name)
    return rigs, [rig.start() for rig in rigs]


def _check(stack: Stack, saved: list[str]) -> None:
    wait_for(
        lambda: time.sleep(2) or len({r["source"] for r in stack.results()}) >= len(saved), 1200
    )
    results = stack.results()
    found = Counter(result["source"] for result in results if result["status"] == "ok")
    digests = {result["model"]["digest"] for result in results}
    doubled = found.total() - len(found)
    row(
        f"{len(saved):,} photos, under {len(digests)} models",
        f"{len(set(saved) - set(found))} lost, {doubled} doubled",
    )


def _by_part(name: str, samples: list[float], parts: int = 4) -> None:
    row(name, ", ".join(f"{np.median(own):.0f}" for own in np.array_split(samples, parts)))


def overload() -> None:
    """six rigs save five times as many photos as two Tritons can serve, for 40 s"""
    with running(LEAF) as stack:
        client = Scanner(LEAF, server=stack.gateway, token=stack.admin, ca=stack.ca)
        with ThreadPoolExecutor(8) as pool:
            rate = 100 / seconds(lambda: list(pool.map(client.scan, [leaf_photo()] * 100)))
        rigs, daemons = _with_rigs(stack, 6)
        everything = [*daemons, *(own for host in stack.hosts for own in host.processes.values())]
        saved, memory, began = [], [], time.monotonic()
        while (passed_s := time.monotonic() - began) < 40 or any(rig.spooled() for rig in rigs):
            while len(saved) < 5 * rate * min(passed_s, 40):
                saved.append(f"p{len(saved)}.jpg")
                rigs[len(saved) % 6].save(saved[-1], leaf_photo() + saved[-1].encode())
            memory.append(megabytes(*everything))
            time.sleep(2)
        row("photos a second served alone, and offered", f"{rate:.1f} and {5 * rate:.0f}")
        row("photos a second finished", f"{len(saved) / passed_s:.1f}")
        row("busy replies", f"{stack.metric('haproxy_backend_sessions_total', proxy='busy'):.0f}")
        _by_part("MB of everything, by quarter", memory)
        _check(stack, saved)


def hour(minutes: float = 60) -> None:
    """an hour of a photo a second from three daemons, with a fault each minute and a half"""
    rng, saved, memory, faults = random.Random(1), [], [], Counter()
    with running(LEAF) as stack:
        rigs, daemons = _with_rigs(stack, 2)
        folders = itertools.cycle([stack.site / "incoming", *(rig.incoming for rig in rigs)])

        def kill(host, name: str) -> None:
            for member in family(host.processes[name])[:2][::-1]:
                member.send_signal(signal.SIGKILL)
            host.processes[name].wait()
            host.start(name)

        def kill_rig() -> None:
            daemons[0].kill()
            daemons[0].wait()
            daemons[0] = rigs[0].start()

        def crash_postgres() -> None:
            stack.postgres.stop()
            time.sleep(5)
            stack.postgres.start()

        def change_model() -> None:
            with tempfile.TemporaryDirectory() as folder:
                edit = partial(dict.update, confidence=round(rng.uniform(0.4, 0.5), 4))
                stack.put_bundle(edited_bundle(Path(folder, LEAF), edit, LEAF))

        kinds = {
            name: partial(kill, stack, name)
            for name in ("triton-cpu", "uploads", "ingest", "gateway")
        }
        kinds |= {"far triton": partial(kill, stack.worker, "triton-cpu"), "rig": kill_rig}
        kinds |= {"postgres": crash_postgres, "model": change_model}
        began, order = time.monotonic(), itertools.cycle(kinds)
        while (passed_s := time.monotonic() - began) < 60 * minutes:
            is_due = passed_s > 90 * (faults.total() + 1)
            if is_due:
                own = (process for host in stack.hosts for process in host.processes.values())
                lasting = stack.processes["web"], daemons[1]
                memory.append(
                    [megabytes(*own, *daemons, stack.postgres.process), megabytes(*lasting)]
                )
            for _ in range(
                15 if is_due else 1
            ):  # a burst, so that a fault finds photos on their way
                saved.append(f"p{len(saved)}.jpg")
                (next(folders) / saved[-1]).write_bytes(
                    leaf_photo(len(saved) % 7) + saved[-1].encode()
                )
            time.sleep(rng.uniform(0.8, 1.4))
            if is_due:
                faults[kind := next(order)] += 1
                kinds[kind]()
        row("faults", ", ".join(f"{count} {kind}" for kind, count in faults.items()))
        _by_part("MB of everything, by quarter", [own[0] for own in memory])
        _by_part(
            "MB of the web pages and of the rig that was never killed", [own[1] for own in memory]
        )
        _check(stack, saved)
