"""`make bench` for the table, `make bench ONLY="speed start"` for others, or `ONLY=` for all."""

import sys

import accuracy
import deployed
import drone
import jobs
import learning
import limits
import rankings
import real_photos
import speed
import streaming
import table
import trials
from common import NotRun
from pockmark.runtimes.openvino_runtime import cpu_name
from pockmark.system.cores import usable_cores

BENCHMARKS = {
    "table": table.photos,
    "jobs": jobs.against_floors,
    "tenfold": jobs.tenfold,
    "limits": limits.from_both_sides,
    "speed": speed.against_sahi,
    "triton": speed.through_triton,
    "start": speed.start,
    "memory": speed.memory,
    "runtimes": speed.runtimes,
    "stages": speed.stages,
    "real": real_photos.real,
    "spoiled": real_photos.spoiled,
    "subjects": real_photos.wrong_subjects,
    "roots": accuracy.roots,
    "cameras": accuracy.cameras,
    "few": learning.few_leaves,
    "canopy": learning.canopy,
    "plots": learning.plots,
    "families": learning.families,
    "trial": trials.whole_trial,
    "coverage": rankings.intervals,
    "ranking": rankings.large_trial,
    "large": trials.large_store,
    "field": drone.field,
    "overlap": drone.overlap,
    "park": drone.park,
    "flights": drone.growth,
    "video": streaming.video,
    "folder": streaming.folder,
    "restart": streaming.restart,
    "kills": streaming.kills,
    "latency": streaming.latency,
    "soak": streaming.soak,
    "gateway": deployed.gateway,
    "overload": deployed.overload,
    "hour": deployed.hour,
}

if __name__ == "__main__":
    import numpy as np

    features = np.core._multiarray_umath.__cpu_features__
    vectors = [name for name in ("AVX2", "AVX512F", "AVX512VNNI") if features.get(name)]
    print(f"{usable_cores()} cores of {cpu_name()} ({', '.join(vectors)})")
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        try:
            BENCHMARKS[name]()
        except NotRun as reason:
            print(f"  not run: {reason}")
