"""`pockmark scan`"""

from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack

from pockmark.cli.results import print_results
from pockmark.errors import UsageError
from pockmark.report.folder import write_folder
from pockmark.scanner.api import Scanner
from pockmark.schema.result import Result


def run(args: Namespace) -> int:
    if args.out and args.out.exists() and not args.out.is_dir():
        raise UsageError(f"--out needs a folder, and {args.out} is a file")
    options = {name: getattr(args, name) for name in ("confidence", "mm_per_px", "region")}
    with ExitStack() as held:
        scanner = held.enter_context(
            Scanner(args.model, server=args.server, device=args.device, **options)
        )
        if not (files := scanner.find(args.paths)):
            raise UsageError(f"no JPEG, PNG, TIFF, WebP or HEIC photos in {', '.join(args.paths)}")
        if args.store:
            from pockmark.store.scanning import scan_into  # SQLAlchemy is slow to import
            from pockmark.store.store import Store

            store = held.enter_context(Store(args.store, create=True))
            stored = scan_into(store, scanner.engine, files, scanner.options)
            results: Iterable[Result] = map(Result.model_validate, stored)
        else:
            results = scanner.scan_files(files)
        if args.out:
            results = write_folder(args.out, scanner.engine.info, files, results)
        ending = "".join(f"; written to {folder}" for folder in (args.out, args.store) if folder)
        sources = [file.source for file in files]
        return print_results(results, scanner.engine.info, sources, jsonl=args.jsonl, ending=ending)
