"""One value a plot, in the files that breeding databases take."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from pockmark.errors import UsageError
from pockmark.inputs.sheet import heading_key
from pockmark.trial.observation import Observation
from pockmark.trial.sample_sheet import Plot
from pockmark.trial.tables import Selection

_COLLECTOR = "pockmark"


@dataclass(frozen=True)
class Variable:
    trait: str
    name: str  # as the database knows it
    database_id: str | None = None


def check_for_database(selection: Selection, trait: str, *, allow_rendered: bool) -> None:
    """Before anything is written, since a part of a file would upload as well as a whole one."""
    rendered, valued, complete = 0, 0, 0
    seen: set[str] = set()
    for sample in selection.samples():
        if (unit := _unit_name(sample.plot)) in seen and sample.status != "conflict":
            raise UsageError(
                f"two plots are named {unit!r}, and a database would keep only one: "
                "give --samples with unique plot ids, or one --trial"
            )
        seen.add(unit)
        complete += bool(sample.traits)
        valued += trait in sample.traits
        rendered += trait in sample.traits and sample.is_rendered
    if complete and not valued:
        raise UsageError(f"no plot has a {trait}: it needs a scale, from --mm-per-px or a marker")
    if rendered and not allow_rendered:
        raise UsageError(
            f"{rendered} values come from a model that learned only on rendered photos, and this "
            "format has no place to say so: review their photos, or insist with --allow-rendered"
        )


def fieldbook_rows(selection: Selection, variable: Variable) -> Iterator[list[Any]]:
    layout = selection.ledger.layout
    headings = layout.headings if layout else ["plot_id"]
    yield [*headings, "trait", "value", "timestamp", "person", "location", "number"]
    for sample in _valued(selection, variable):
        cells = (
            [sample.plot.cells[heading] for heading in headings] if layout else [sample.plot.plot]
        )
        timestamp = _taken_at(sample, " ", "milliseconds")
        yield [*cells, variable.name, sample.traits[variable.trait], timestamp, _COLLECTOR, "", 1]


def breedbase_rows(selection: Selection, variable: Variable) -> Iterator[list[Any]]:
    yield ["observationunit_name", variable.name]
    layout = selection.ledger.layout
    for sample in selection.samples():
        if not (layout and sample.plot in layout.duplicates):
            yield [_unit_name(sample.plot), sample.traits.get(variable.trait, ".")]


def brapi_observations(selection: Selection, variable: Variable) -> Iterator[dict[str, str]]:
    """The body of `POST /observations`."""
    for sample in _valued(selection, variable):
        plot = sample.plot
        observation = {
            "observationUnitDbId": _cell(plot, "observationUnitDbId", "plot_id") or plot.plot,
            "observationUnitName": _unit_name(plot),
            "observationVariableDbId": variable.database_id or variable.name,
            "observationVariableName": variable.name,
            "germplasmName": plot.genotype,
            "studyDbId": _cell(plot, "studyDbId", "trial_id"),
            "observationTimeStamp": _taken_at(sample, "T", "seconds"),
            "collector": _COLLECTOR,
            "value": str(sample.traits[variable.trait]),
        }
        yield {key: value for key, value in observation.items() if value}


def _valued(selection: Selection, variable: Variable) -> Iterator[Observation]:
    return (sample for sample in selection.samples() if variable.trait in sample.traits)


def _cell(plot: Plot, *headings: str) -> str:
    cells = {heading_key(heading): cell for heading, cell in plot.cells.items()}
    return next(filter(None, (cells.get(heading_key(heading)) for heading in headings)), "")


def _unit_name(plot: Plot) -> str:
    """In a layout from Breedbase, `plot_id` is a number of its own and `plot_name` the name."""
    return _cell(plot, "observationunit_name", "plot_name") or plot.plot


def _taken_at(sample: Observation, separator: str, precision: str) -> str:
    latest = max(photo.taken_at for photo in sample.used)
    return latest.replace(tzinfo=UTC).isoformat(separator, precision)
