"""`pockmark serve`"""

import signal
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from pockmark.cli import FAILED, OK, say
from pockmark.errors import UsageError
from pockmark.gpu.tensorrt import Gpu
from pockmark.inputs.bundle import Bundle, load_bundle
from pockmark.server.install import find_triton
from pockmark.server.launch import serving
from pockmark.server.repository import Target, cpu_target, gpu_target
from pockmark.server.swapping import BundleWatcher


def run(args: Namespace) -> int:
    bundles = [load_bundle(model) for model in args.model]
    target_for: Callable[[list[Bundle]], Target] = cpu_target
    if args.device == "cuda":
        target_for = partial(gpu_target, precision=args.precision, gpu=Gpu())
    find_triton(host=args.host, tensorrt=args.device == "cuda")  # before minutes of building
    watcher = args.watch and BundleWatcher(args.watch, bundles, target_for)
    if not (bundles := bundles + (watcher.at_start() if watcher else [])):
        raise UsageError("there is nothing to serve: give --model, or --watch a folder of bundles")
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, signal.default_int_handler)
    try:
        with serving(
            bundles, target=target_for(bundles), host=args.host, port=args.port, log=args.log
        ) as server:
            names = ", ".join(bundle.manifest.name for bundle in bundles)
            say(f"Ready: serving {names} at {server.address}. Ctrl-C stops it.")
            if watcher:
                watcher.keep_following(server)
            status = server.process.wait()
            say(f"pockmark: Triton stopped with status {status}: {server.last_error()}")
            return FAILED
    except KeyboardInterrupt:
        return OK
