"""`pockmark export` and `rank`"""

import json
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from pockmark.cli import say
from pockmark.cli.options import ANY_CASE, Jsonl, Samples, StoreFolder
from pockmark.errors import UsageError
from pockmark.system.extras import require
from pockmark.system.text import printable

if TYPE_CHECKING:
    from pockmark.store.store import Store

Format = Literal["csv", "xlsx", "jsonl", "fieldbook", "breedbase", "brapi", "coco", "yolo"]


@Parameter(name="*")
@dataclass(frozen=True)
class Which:
    model: str | None = None
    "Whose results: a name, a folder or a digest's start."
    trial: str | None = None
    "Only this trial."
    trait: str | None = None
    "count, a class, count_per_cm2, severity_pct, damaged_pct or score."

    @property
    def version(self) -> str | None:
        """Only a command may name a folder: a page's visitor must not reach the server's files."""
        from pockmark.inputs.bundle import load_bundle, names_a_folder

        is_folder = self.model and names_a_folder(self.model)
        return load_bundle(self.model or "").digest if is_folder else self.model


def export(
    store: StoreFolder,
    /,
    *,
    format: Annotated[Format, ANY_CASE],
    out: Path | None = None,
    per: Literal["plot", "photo"] | None = None,
    which: Which = Which(),
    sheet: Samples = Samples(),
    variable: str | None = None,
    variable_id: str | None = None,
    allow_rendered: bool = False,
    unreviewed: bool = False,
) -> None:
    """Write out a store's plots, results or labels.

    Args:
        out: A file; a folder for coco and yolo. The default is standard output.
        per: A row for each. The default is photo in jsonl, and else plot.
        variable: The trait's name in the database.
        variable_id: Its observationVariableDbId, for brapi.
        allow_rendered: Give a database unreviewed values of a model of rendered photos.
        unreviewed: For coco and yolo: add the model's own marks.
    """
    from pockmark.report.output import opened
    from pockmark.store.store import Store
    from pockmark.trial.export import Export, Request
    from pockmark.trial.setup import Setup

    if out and sheet.samples and out.resolve() == sheet.samples.resolve():
        raise UsageError("--out names the sample sheet")
    if format == "xlsx" and not out and sys.stdout.isatty():
        raise UsageError("a workbook needs --out FILE")
    with Store(store) as source:
        if format in ("coco", "yolo"):
            return _export_labels(source, format, out, which.version, unreviewed=unreviewed)
        request = Request(
            format,
            model=which.version,
            trial=which.trial,
            per=per,
            trait=which.trait,
            variable=variable,
            variable_id=variable_id,
            allow_rendered=allow_rendered,
            as_workbook=bool(out and out.suffix.lower() == ".xlsx"),
        )
        table = Export(source, Setup.load(source, **vars(sheet)), request)
        with opened(out) as file:
            table.write(file, for_excel=bool(out))
        say(*table.remarks())


def _export_labels(
    store: "Store", format: str, out: Path | None, model: str | None, *, unreviewed: bool
) -> None:
    from pockmark.report.output import opened
    from pockmark.trial.training_set import TrainingSet

    labelled = TrainingSet.of(store, model, unreviewed=unreviewed)
    if format == "coco" and (out is None or out.suffix.lower() == ".json"):
        with opened(out) as file:
            file.write(json.dumps(labelled.coco(in_store=True)).encode() + b"\n")
        say(f"Its photos are those in {store.folder}. With --out FOLDER they are copied beside it.")
    else:
        labelled.write(format, out)
        say(f"{len(labelled.photos)} photos in {out}; {labelled.unreviewed} are model-labelled.")


def rank(
    store: StoreFolder,
    /,
    *,
    which: Which = Which(),
    sheet: Samples = Samples(),
    out: Path | None = None,
    jsonl: Jsonl = False,
) -> None:
    """Rank a trial's genotypes.

    Args:
        out: Write each trial's CSV and plot into this folder.
    """
    require("web", "ranking", "scipy", "matplotlib", "jinja2")
    from pockmark.report.output import opened
    from pockmark.report.table import aligned
    from pockmark.store.store import Store
    from pockmark.trial import ranking_report as report
    from pockmark.trial.export import write_csv
    from pockmark.trial.setup import Setup
    from pockmark.trial.tables import Selection

    with Store(store) as source:
        setup = Setup.load(source, **vars(sheet))
        results = setup.results(source, which.version)
        selection = Selection.of(results, which.trial, setup.no_model(source))
        trait = selection.trait(which.trait)
        for number, trial in enumerate(selection.versions, 1):
            ranking, notice = selection.ranking(trait, trial)
            if jsonl:
                print(json.dumps({"trial": trial, **asdict(ranking), "notice": notice or None}))
            else:
                rows = [
                    [genotype, *("" if value is None else f"{value:g}" for value in values)]
                    for _, genotype, *values in report.ranking_rows(ranking)
                ]
                words = [
                    report.verdict(ranking),
                    *ranking.notes,
                    notice and f"Values are {notice}.",
                ]
                print(printable(f"{trial or 'Trial'}: {trait}, the least damaged first"))
                print(aligned([report.HEADINGS[1:], *rows]))
                print(*map(printable, filter(None, words)), "", sep="\n")
            if out:
                name = re.sub(r"\W+", "-", f"ranking {number} {trial}" if trial else "ranking")[:80]
                with opened(out / f"{name}.csv") as file:
                    write_csv(file, report.ranking_table(ranking, notice), for_excel=True)
                with opened(out / f"{name}.svg") as file:
                    file.write(report.ranking_svg(ranking, notice))
        say(*selection.remarks())
    if out:
        say(f"The tables and plots are in {out}.")
