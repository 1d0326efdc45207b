"""Follows a folder of bundles, and changes the server's models without stopping it.

A bundle is served from a copy, which its owner's next edit cannot touch. The last copy that worked
outlasts a restart, in case the folder then holds a bad one.
"""

import contextlib
import hashlib
import logging
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import simplejpeg

from pockmark.errors import BundleError, PockmarkError, UsageError
from pockmark.inputs.bundle import MANIFEST_FILE, Bundle, load_bundle
from pockmark.scanner.client import request_inputs
from pockmark.schema.options import Options
from pockmark.server.launch import Server
from pockmark.server.repository import Target, inner_name, write_ensemble, write_steps
from pockmark.system.cache import cache_folder

log = logging.getLogger(__name__)

# A folder that is being copied in is not yet a bad bundle.
_QUIET_S = 1.5
_DRAIN_S = 300


class BundleWatcher:
    """`target_for` builds whatever a bundle needs on this device, or raises."""

    def __init__(
        self, folder: Path, fixed: Sequence[Bundle], target_for: Callable[[list[Bundle]], Target]
    ) -> None:
        if not folder.is_dir():
            raise UsageError(f"--watch needs a folder, and there is none at {folder}")
        self._folder, self._fixed, self._target_for = folder, list(fixed), target_for
        self._copies = cache_folder() / "served" / _key(folder.resolve())
        self._served: dict[Path, Bundle] = {}
        self._stamps: dict[Path, object] = {}

    def at_start(self) -> list[Bundle]:
        for folder in self._changed(quiet_s=0):
            last_good = sorted((self._copies / _key(folder.name)).glob("*/served"))
            for candidate in (folder, *(mark.parent for mark in last_good)):
                try:
                    self._served[folder] = self._prepare(folder, candidate)[0]
                    break
                except (PockmarkError, OSError) as error:
                    log.error("%s is not served: %s", candidate, error)
        return list(self._served.values())

    def keep_following(self, server: Server) -> None:
        """Until the server stops."""
        for bundle in self._served.values():
            _keep_only(bundle)
        while server.process.poll() is None:
            for folder in self._changed(_QUIET_S):
                try:
                    self._swap(server, folder)
                except (PockmarkError, OSError) as error:
                    old = self._served.get(folder)
                    staying = f", and {old.digest[:12]} goes on serving" if old else ""
                    log.error("%s is refused%s: %s", folder.name, staying, error)
            time.sleep(0.5)

    def _changed(self, quiet_s: float) -> list[Path]:
        changed = []
        for folder in sorted(path.parent for path in self._folder.glob(f"[!.]*/{MANIFEST_FILE}")):
            with contextlib.suppress(OSError):  # it is being replaced
                stats = [path.stat() for path in sorted(folder.iterdir())]
                stamp = [(stat.st_size, stat.st_ctime_ns, stat.st_ino) for stat in stats]
                age_s = abs(time.time() - max(stat.st_ctime for stat in stats))
                if stamp != self._stamps.get(folder) and age_s >= quiet_s:
                    self._stamps[folder] = stamp
                    changed.append(folder)
        return changed

    def _prepare(self, folder: Path, source: Path) -> tuple[Bundle, Target]:
        found = load_bundle(source)
        name, old = found.manifest.name, self._served.get(folder)
        others = [*self._fixed, *(own for at, own in self._served.items() if at != folder)]
        if any(other.manifest.name == name for other in others):
            raise BundleError(f"another bundle is named {name!r}: replace that one's files instead")
        if old and (old.manifest.name, old.manifest.assay) != (name, found.manifest.assay):
            raise BundleError(
                f"it is {name!r} for {found.manifest.assay}, where clients expect "
                f"{old.manifest.name!r} for {old.manifest.assay}: give it a folder of its own"
            )
        copy = self._copies / _key(folder.name) / found.digest[:16]
        if source != copy and not (old and old.folder == copy.resolve()):
            shutil.copytree(source, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
        bundle = load_bundle(copy)
        return bundle, self._target_for([bundle])

    def _swap(self, server: Server, folder: Path) -> None:
        bundle, target = self._prepare(folder, folder)
        if (old := self._served.get(folder)) and old.digest == bundle.digest:
            return
        trial = inner_name(bundle, "trial")
        try:
            for name in write_steps(server.repository, bundle, target):
                server.administer("load_model", name)
            server.administer("load_model", write_ensemble(server.repository, bundle, trial))
            grey = simplejpeg.encode_jpeg(np.full((480, 640, 3), 128, np.uint8))
            server.administer("infer", trial, request_inputs([grey], Options()))
            # Triton keeps the old ensemble until the new is ready, and lets its calls finish.
            server.administer("load_model", write_ensemble(server.repository, bundle))
        except PockmarkError:
            _retire(server, bundle, ["trial", "tile", "merge", *bundle.roles])
            raise
        self._served[folder] = bundle
        log.info("Now serving %s as %s", bundle.digest[:12], bundle.manifest.name)
        _retire(server, bundle, ["trial"])
        if old:
            _retire(server, old, ["tile", "merge", *old.roles])
        _keep_only(bundle)


def _retire(server: Server, bundle: Bundle, steps: list[str]) -> None:
    """In order, since `tile` calls the networks until its last photo is done."""
    for name in (inner_name(bundle, step) for step in steps):
        server.administer("unload_model", name)
        deadline = time.monotonic() + _DRAIN_S
        while time.monotonic() < deadline and any(
            model.name == name and model.state == "UNLOADING"
            for model in server.administer("get_model_repository_index").models
        ):
            time.sleep(0.1)
        shutil.rmtree(server.repository / name, ignore_errors=True)


def _keep_only(bundle: Bundle) -> None:
    (bundle.folder / "served").touch()
    for other in bundle.folder.parent.iterdir():
        if other != bundle.folder:
            shutil.rmtree(other, ignore_errors=True)


def _key(name: object) -> str:
    return hashlib.sha256(str(name).encode(errors="replace")).hexdigest()[:16]
