"""`pockmark scan`"""

import json
import time
from argparse import Namespace
from collections import Counter

from pockmark.cli import FAILED, OK, say
from pockmark.cli.progress import progress
from pockmark.errors import ServerError, UsageError
from pockmark.files import find_photos
from pockmark.report.folder import write_folder
from pockmark.report.table import Table
from pockmark.scanner import Scanner


def run(args: Namespace) -> int:
    files = find_photos(args.paths)
    if not files:
        raise UsageError(f"no JPEG, PNG, TIFF, WebP or HEIC photos in {', '.join(args.paths)}")
    if args.out and args.out.exists() and not args.out.is_dir():
        raise UsageError(f"--out needs a folder, and {args.out} is a file")
    scanner = Scanner(
        args.model,
        server=args.server,
        device=args.device,
        confidence=args.confidence,
        mm_per_px=args.mm_per_px,
        region=args.region,
    )
    started, statuses = time.monotonic(), Counter[str]()
    table = Table(scanner.model, [file.source for file in files])
    with scanner, progress(len(files)) as advance:
        results = scanner.scan_files(files)
        if args.out:
            results = write_folder(args.out, scanner.model, files, results)
        if not args.jsonl:
            print(table.header())
        try:
            for result in results:
                print(
                    json.dumps(result) if args.jsonl else "\n".join(table.rows(result)), flush=True
                )
                statuses[result["status"]] += 1
                advance()
        except ServerError as error:
            say(f"pockmark: {error}, with {len(files) - statuses.total()} photos not scanned")
            return FAILED
    if (notice := scanner.model["notice"]) and not args.jsonl:
        print(f"\n{notice}", flush=True)
    tally = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    written = f"; written to {args.out}" if args.out else ""
    say(f"{tally} in {time.monotonic() - started:.1f} s{written}")
    return FAILED if statuses["error"] else OK
