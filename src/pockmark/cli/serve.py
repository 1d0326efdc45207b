"""`pockmark serve`"""

import signal
from argparse import Namespace

from pockmark.bundle import load_bundle
from pockmark.cli import FAILED, OK, say
from pockmark.gpu.tensorrt import Gpu
from pockmark.server.install import find_triton
from pockmark.server.launch import serving
from pockmark.server.repository import CPU, gpu_target


def run(args: Namespace) -> int:
    bundles = [load_bundle(model) for model in args.model]
    target = CPU
    if args.device == "cuda":
        gpu = Gpu()
        find_triton(host=args.host, tensorrt=True)  # before minutes of building
        target = gpu_target(bundles, args.precision, gpu)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, signal.default_int_handler)
    try:
        with serving(
            bundles, target=target, host=args.host, port=args.port, log=args.log
        ) as server:
            names = ", ".join(bundle.manifest.name for bundle in bundles)
            say(f"Ready: serving {names} at {server.address}. Ctrl-C stops it.")
            status = server.process.wait()
            say(f"pockmark: Triton stopped with status {status}: {server.last_error()}")
            return FAILED
    except KeyboardInterrupt:
        return OK
