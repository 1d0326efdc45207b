"""The Trial page: the ranking, what is missing, the sample sheet and the downloads."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, StreamingResponse

from pockmark.errors import UsageError
from pockmark.inputs.sheet import MAX_SHEET_MEGABYTES
from pockmark.trial import export
from pockmark.trial.ranking import rank
from pockmark.trial.ranking_report import ranking_svg, ranking_table, verdict
from pockmark.trial.results import SeveralModels
from pockmark.trial.setup import Choices, Setup
from pockmark.trial.tables import RENDERED, Selection
from pockmark.trial.training_set import TrainingSet
from pockmark.web.bodies import read_body, read_fields
from pockmark.web.context import AppContext, Context, page

router = APIRouter()

_MOST_LISTED = 200
_SUFFIXES = {
    "xlsx": "xlsx",
    "jsonl": "jsonl",
    "brapi": "json",
    "coco": "zip",
    "yolo": "zip",
    "plot": "svg",
}

Format = Literal[
    "csv", "xlsx", "jsonl", "fieldbook", "breedbase", "brapi", "coco", "yolo", "ranking", "plot"
]


@router.get("/trial")
def trial_page(
    context: Context, trial: str | None = None, trait: str = "", model: str = ""
) -> HTMLResponse:
    ledger = context.ledger(model or None)
    trials = ledger.trials
    trial = trial if trial in trials else next(iter(trials), None)
    shown: dict[str, Any] = {
        "tab": "Trial",
        "trials": trials,
        "trial": trial,
        "setup": context.setup,
        "model": model,
    }
    shown["versions"] = context.ledger().versions
    try:
        selection = Selection.of(ledger, trial, context.model)
    except SeveralModels as several:
        return page("trial.html", choose_from=several.versions, **shown)
    trait = trait if trait in selection.traits else selection.traits[0]
    samples = list(selection.samples())
    ranking, unfinished = (
        rank(samples, trait),
        [s for s in samples if s.problems or s.status != "complete"],
    )
    return page(
        "trial.html",
        traits=selection.traits,
        ranking=ranking,
        verdict=verdict(ranking),
        widest=max((entry.high or entry.mean for entry in ranking.entries), default=0) or 1,
        tally=selection.tally,
        unfinished=sorted(unfinished, key=lambda sample: sample.status == "missing")[:_MOST_LISTED],
        unlisted=max(len(unfinished) - _MOST_LISTED, 0),
        rendered=sum(sample.is_rendered for sample in samples),
        **shown,
    )


@router.get("/api/strays")
def strays(context: Context) -> int:
    """How many photos are in no plot, up to 1,000."""
    return sum(1 for _ in islice(context.own_ledger().strays(), 1000))


@router.put("/api/sheet")
async def load_sheet(
    request: Request,
    context: Context,
    file: Annotated[str, Query(max_length=255)],
    id_column: str = "",
) -> None:
    sheet = await read_body(request, MAX_SHEET_MEGABYTES)
    choices = context.setup.choices.model_copy(
        update={"sheet_name": file, "id_column": id_column or None}
    )
    await run_in_threadpool(_set_up, context, choices, sheet)


@router.put("/api/choices")
async def choose(request: Request, context: Context) -> None:
    given = (await read_fields(request, Choices)).model_dump(include={"sections", "mm_per_px"})
    await run_in_threadpool(
        _set_up, context, context.setup.choices.model_copy(update=given), context.setup.sheet
    )


def _set_up(context: AppContext, choices: Choices, sheet: bytes | None) -> None:
    setup = Setup.of(choices, sheet)
    setup.remember(context.store)
    context.setup = setup


@router.get("/download/{format}")
def download(
    context: Context,
    format: Format,
    trial: str | None = None,
    trait: str = "",
    model: str = "",
    variable: str = "",
    variable_id: str = "",
    allow_rendered: bool = False,
) -> StreamingResponse:
    given = {"model": model, "trait": trait, "variable": variable, "variable_id": variable_id}
    texts = {name: text or None for name, text in given.items()}
    request = export.Request(format, trial=trial, allow_rendered=allow_rendered, **texts)  # type: ignore[arg-type]
    file = tempfile.TemporaryFile()  # noqa: SIM115, as `_chunks` closes it
    try:
        _write(context, request, file)
    except BaseException:
        file.close()
        raise
    name = f"pockmark-{format}.{_SUFFIXES.get(format, 'csv')}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _write(context: AppContext, request: export.Request, file: IO[bytes]) -> None:
    ledger = context.ledger(request.model)
    if request.format in ("coco", "yolo"):
        labelled = TrainingSet.of(
            context.store, [version.key for version in ledger.versions], unreviewed=False
        )
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in labelled.files(context.store, request.format):
                archive.writestr(name, data)
    elif request.format in ("ranking", "plot"):
        selection = Selection.of(ledger, request.trial, context.model)
        if len(selection.versions) > 1:
            raise UsageError("each trial is ranked by itself: choose one")
        samples = list(selection.samples())
        ranking = rank(samples, selection.trait(request.trait))
        notice = RENDERED if any(sample.is_rendered for sample in samples) else ""
        if request.format == "plot":
            file.write(ranking_svg(ranking, notice))
        else:
            export.write_csv(file, ranking_table(ranking, notice), for_excel=True)
    else:
        export.Export(context.store, context.setup, request).write(file, for_excel=True)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(128 * io.DEFAULT_BUFFER_SIZE), b"")
