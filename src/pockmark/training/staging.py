"""The folder in which a bundle is made, so that a killed run leaves no half bundle."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pockmark.errors import UsageError
from pockmark.inputs.bundle import MANIFEST_FILE

COMPARISON_FILE = "comparison.csv"

_CALL_FILE = "call.txt"


def bundle_name(text: str) -> str:
    """As near to the folder's name as a Triton model's may be."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("._-")[-64:].lstrip("._-") or "bundle"


def check_out(out: Path, *, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not any((out / name).is_file() for name in (MANIFEST_FILE, COMPARISON_FILE)):
        raise UsageError(f"{out} exists, and is not a bundle: choose another --out")
    if not overwrite:
        raise UsageError(f"{out} exists: choose another --out, or add --overwrite")


@contextmanager
def staged(out: Path, call: str, *, overwrite: bool) -> Iterator[Path]:
    """What is in its `finished` folder at the end becomes `out`. Only the same call resumes."""
    work = out.with_name(f"{out.name}.training")
    record = work / _CALL_FILE
    if (
        work.exists()
        and not record.exists()
        and any(path.name != "lock" for path in work.iterdir())
    ):
        raise UsageError(f"{work} is in the way: move it, or choose another --out")
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(f"another run is making {out}") from None
    with lock:
        if any(work.glob("*.pt")) and record.read_text() != call:
            raise UsageError(
                f"{work} holds a run with other data or options: delete it to start again"
            )
        record.write_text(call)
        try:
            yield work
        except UsageError:
            if not any(work.glob("*.pt")):
                shutil.rmtree(work, ignore_errors=True)
            raise
        check_out(out, overwrite=overwrite)
        if out.exists():
            out.rename(fresh_folder(work / "replaced") / "bundle")
        (work / "finished").rename(out)
    shutil.rmtree(work)


def fresh_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
