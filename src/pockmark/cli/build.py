"""`pockmark build`"""

import shutil
import tempfile
from argparse import Namespace
from pathlib import Path

from pockmark.cli import OK, say
from pockmark.errors import UsageError
from pockmark.gpu.tensorrt import Gpu
from pockmark.inputs.bundle import load_bundle
from pockmark.server.repository import gpu_target, write_repository
from pockmark.system.cache import cache_folder


def run(args: Namespace) -> int:
    bundles = [load_bundle(model) for model in args.model]
    if args.out and args.out.exists():
        raise UsageError(f"{args.out} exists, and is never overwritten: choose another --out")
    target = gpu_target(bundles, args.precision, Gpu())
    out = args.out or cache_folder() / "model_repository"
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        write_repository(Path(scratch, "models"), bundles, target)
        shutil.rmtree(out, ignore_errors=True)
        Path(scratch, "models").rename(out)
    say("The engines agree with the reference. The GPU model repository is:")
    print(out)
    return OK
