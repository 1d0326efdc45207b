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
    units: set[str] = set()
    for seen in selection.observations():
        if (unit := _unit_name(seen.plot)) in units and seen.status != "conflict":
            raise UsageError(
                f"two plots are named {unit!r}, and a database would keep only one: "
                "give --samples with unique plot ids, or one --trial"
            )
        units.add(unit)
        complete += bool(seen.traits)
        valued += trait in seen.traits
        rendered += trait in seen.traits and seen.is_rendered
    if complete and not valued:
        raise UsageError(f"no plot has a {trait}: it needs a scale, from --mm-per-px or a marker")
    if rendered and not allow_rendered:
        raise UsageError(
            f"{rendered} values come from a model that learned only on rendered photos, and this "
            "format has no place to say so: review their photos, or insist with --allow-rendered"
        )


def fieldbook_rows(selection: Selection, variable: Variable) -> Iterator[list[Any]]:
    sheet = selection.results.sheet
    headings = sheet.headings if sheet else ["plot_id"]
    yield [*headings, "trait", "value", "timestamp", "person", "location", "number"]
    for seen in _valued(selection, variable):
        cells = [seen.plot.cells[heading] for heading in headings] if sheet else [seen.plot.plot]
        timestamp = _taken_at(seen, " ", "milliseconds")
        yield [*cells, variable.name, seen.traits[variable.trait], timestamp, _COLLECTOR, "", 1]


def breedbase_rows(selection: Selection, variable: Variable) -> Iterator[list[Any]]:
    yield ["observationunit_name", variable.name]
    sheet = selection.results.sheet
    for seen in selection.observations():
        if not (sheet and seen.plot in sheet.duplicates):
            yield [_unit_name(seen.plot), seen.traits.get(variable.trait, ".")]


def brapi_observations(selection: Selection, variable: Variable) -> Iterator[dict[str, str]]:
    """The body of `POST /observations`."""
    for seen in _valued(selection, variable):
        plot = seen.plot
        observation = {
            "observationUnitDbId": _cell(plot, "observationUnitDbId", "plot_id") or plot.plot,
            "observationUnitName": _unit_name(plot),
            "observationVariableDbId": variable.database_id or variable.name,
            "observationVariableName": variable.name,
            "germplasmName": plot.genotype,
            "studyDbId": _cell(plot, "studyDbId", "trial_id"),
            "observationTimeStamp": _taken_at(seen, "T", "seconds"),
            "collector": _COLLECTOR,
            "value": str(seen.traits[variable.trait]),
        }
        yield {key: value for key, value in observation.items() if value}


def _valued(selection: Selection, variable: Variable) -> Iterator[Observation]:
    return (seen for seen in selection.observations() if variable.trait in seen.traits)


def _cell(plot: Plot, *headings: str) -> str:
    cells = {heading_key(heading): cell for heading, cell in plot.cells.items()}
    return next(filter(None, (cells.get(heading_key(heading)) for heading in headings)), "")


def _unit_name(plot: Plot) -> str:
    """In a layout from Breedbase, `plot_id` is a number of its own and `plot_name` the name."""
    return _cell(plot, "observationunit_name", "plot_name") or plot.plot


def _taken_at(seen: Observation, separator: str, precision: str) -> str:
    assert seen.taken_at
    return seen.taken_at.replace(tzinfo=UTC).isoformat(separator, precision)
