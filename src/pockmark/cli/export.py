"""`pockmark export`"""

import json
import sys
from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from pockmark.cli import OK, say
from pockmark.cli.output import opened
from pockmark.cli.samples import model_named, say_what_is_amiss, setup_of
from pockmark.errors import UsageError
from pockmark.store.search import find
from pockmark.store.store import Store
from pockmark.trial.export import Export, Request
from pockmark.trial.versions import stored_versions


def run(args: Namespace) -> int:
    out: Path | None = args.out
    args.model = model_named(args)
    if out and args.samples and out.resolve() == args.samples.resolve():
        raise UsageError("--out names the sample sheet")
    with Store(args.store) as store:
        if args.format in ("coco", "yolo"):
            return _training_set(store, args)
        args.as_workbook = bool(out and out.suffix.lower() == ".xlsx")
        request = Request(**{field.name: getattr(args, field.name) for field in fields(Request)})
        if args.format == "xlsx" and not out and sys.stdout.isatty():
            raise UsageError("a workbook needs --out FILE")
        export = Export(store, setup_of(store, args), request)
        with opened(out) as file:
            export.write(file, for_excel=bool(out))
        if export.per_plot:
            say_what_is_amiss(export.ledger, export.selection.tally)
        else:
            if len(export.ledger.versions) > 1:
                say("These results are from several models. --model chooses one.")
            if find(store, show="conflicts"):
                say("Some photos are in conflict. `pockmark photos --conflicts` lists them.")
        if args.format == "breedbase" and "|" not in export.variable.name:
            say("Breedbase needs the trait's own heading: give it as --variable 'name|CO_331:...'.")
        if args.format == "brapi" and not args.variable_id:
            say("A BrAPI server needs its own id for the trait: give it with --variable-id.")
    return OK


def _training_set(store: Store, args: Namespace) -> int:
    from pockmark.trial.training_set import TrainingSet

    versions = stored_versions(store, args.model)
    if args.unreviewed and len(versions) > 1:
        raise UsageError(
            f"the store has results from {', '.join(map(str, versions))}: name one with --model"
        )
    labelled = TrainingSet.of(
        store, [version.key for version in versions], unreviewed=args.unreviewed
    )
    if args.format == "coco" and (args.out is None or args.out.suffix.lower() == ".json"):
        with opened(args.out) as file:
            file.write(json.dumps(labelled.coco(in_store=True)).encode() + b"\n")
        say(f"Its photos are those in {args.store}. With --out FOLDER they are copied beside it.")
        return OK
    if args.out is None or (args.out.exists() and (args.out.is_file() or any(args.out.iterdir()))):
        raise UsageError(f"{args.format} needs --out, a new folder for the photos and their labels")
    for name, data in labelled.files(store, args.format):
        with opened(args.out / name) as file:
            file.write(data)
    say(f"{len(labelled.results)} photos in {args.out}; {labelled.unreviewed} are model-labelled.")
    return OK
