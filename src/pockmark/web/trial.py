"""The Trial page: the ranking, what is missing, the sample sheet and the downloads."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, StreamingResponse

from pockmark.inputs.sheet import MAX_SHEET_MEGABYTES
from pockmark.store.versions import stored_versions
from pockmark.trial import export
from pockmark.trial.ranking import rank
from pockmark.trial.ranking_report import ranking_svg, ranking_table, verdict
from pockmark.trial.results import SeveralModels
from pockmark.trial.setup import Choices, Setup
from pockmark.trial.tables import Selection
from pockmark.trial.training_set import TrainingSet
from pockmark.web.context import MEGABYTE, VERSION_COOKIE, AppContext, Chosen, Context, page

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
    context: Context,
    chosen: Chosen = "",
    trial: str | None = None,
    trait: str = "",
    model: str = "",
) -> HTMLResponse:
    results = context.results(model or None)
    trials, versions = results.trials, stored_versions(context.store)
    trial = trial if trial in trials else next(iter(trials), None)
    shown: dict[str, Any] = {"tab": "Trial", "trials": trials, "trial": trial}
    shown |= {"setup": context.setup, "versions": versions}
    try:
        selection = Selection.of(results, trial, context.model)
    except SeveralModels as several:
        if last := next((own for own in several.versions if own.key == chosen), None):
            return trial_page(context, "", trial, trait, last.short)
        return page("trial.html", choose_from=several.versions, model=model, **shown)
    trait = trait if trait in selection.traits else selection.traits[0]
    samples = list(selection.observations())
    ranking = rank(samples, trait)
    unfinished = [own for own in samples if own.problems or own.status != "complete"]
    response = page(
        "trial.html",
        model=model,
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
    if version := selection.versions.get(trial or ""):
        response.set_cookie(VERSION_COOKIE, version.key, httponly=True, samesite="strict")
    return response


@router.get("/api/strays")
def strays(context: Context) -> int:
    """How many photos are in no plot, up to 1,000."""
    return sum(1 for _ in islice(context.results().strays(), 1000))


@router.put("/api/sheet", max_body_size=MAX_SHEET_MEGABYTES * MEGABYTE)
async def load_sheet(
    request: Request,
    context: Context,
    file: Annotated[str, Query(max_length=255)],
    id_column: str = "",
) -> None:
    sheet = await request.body()
    choices = context.setup.choices.model_copy(
        update={"sheet_name": file, "id_column": id_column or None}
    )
    await run_in_threadpool(_set_up, context, choices, sheet)


@router.put("/api/choices")
def choose(context: Context, wanted: Choices) -> None:
    given = wanted.model_dump(include={"sections", "mm_per_px"})
    _set_up(context, context.setup.choices.model_copy(update=given), context.setup.sheet_file)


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
        file.flush()
    except BaseException:
        with suppress(OSError):  # of the same full disk
            file.close()
        raise
    name = f"pockmark-{format}.{_SUFFIXES.get(format, 'csv')}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _write(context: AppContext, request: export.Request, file: IO[bytes]) -> None:
    if request.format in ("coco", "yolo"):
        labelled = TrainingSet.of(context.store, request.model)
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in labelled.files(request.format):
                archive.writestr(name, data)
    elif request.format in ("ranking", "plot"):
        selection = Selection.of(context.results(request.model), request.trial, context.model)
        ranking, notice = selection.ranking(request.trait)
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
