"""`make gpu-check`: tests and times whichever GPU paths are installed, offline.

With --rehearse the same steps run on the CPU, to show that the check itself works.
"""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from common import RUNS, NotRun

# Steps that have not begun by then are left out, so that the whole stays under 8 minutes.
LAST_START_S = 360


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--report", type=Path, default=RUNS / "gpu-check.md")
    args = parser.parse_args()
    started, lines, verdicts = time.monotonic(), [], {}

    def say(line: str) -> None:
        print(line, flush=True)
        lines.append(line)
        args.report.parent.mkdir(parents=True, exist_ok=True)
        args.report.write_text("\n".join(lines) + "\n")

    say("# A rehearsal on the CPU: no figure here is a GPU's" if args.rehearse else "# GPU check")
    try:
        from gpu_paths import Check
    except ImportError as error:
        say(f"\nNothing was run: {error}. `make gpu-kit` fetches what is needed beside PyTorch.")
        return 2
    check = Check(rehearse=args.rehearse)
    steps: dict[str, Callable[[], Iterator[str]]] = {
        "PyTorch": check.pytorch,
        "SAHI's method": check.sahi_method,
        "DALI": check.dali,
        "TensorRT": check.tensorrt,
        "Triton": check.triton,
    }
    for name, step in steps.items():
        say(f"\n## {name}\n")
        try:
            if time.monotonic() - started > LAST_START_S:
                raise NotRun("out of time")
            for line in step():
                say(f"- {line}")
            verdicts[name] = "passed"
        except NotRun as reason:
            verdicts[name] = f"not run: {reason}"
        except Exception as error:
            traceback.print_exc()
            verdicts[name] = f"FAILED: {error!r}"
        say(f"- {verdicts[name]}")
    say(f"\n## Summary, after {time.monotonic() - started:.0f} s\n")
    for name, verdict in verdicts.items():
        say(f"- {name}: {verdict}")
    outcomes = {verdict.partition(":")[0] for verdict in verdicts.values()}
    return 1 if "FAILED" in outcomes else 0 if "passed" in outcomes else 2


if __name__ == "__main__":
    sys.exit(main())
