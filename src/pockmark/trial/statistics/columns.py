"""Which column of a table plays which role in a trial's design."""

from collections.abc import Mapping, Sequence

from pockmark.errors import SheetError, UsageError
from pockmark.inputs.sheet import heading_key
from pockmark.schema.names import PLOT_HEADINGS

# For each role, the headings that name its column, the likeliest first.
HEADINGS: dict[str, tuple[str, ...]] = {
    "genotype": (
        *("genotype", "accession name", "accession", "germplasm name", "germplasm", "variety"),
        *("cultivar", "clone", "line", "entry", "genotype name", "geno", "gen", "seed name"),
        *("cultivar name", "variety name", "clone name", "line name", "entry name"),
    ),
    "plot": PLOT_HEADINGS,
    "trial": ("trial", "trial name", "study name", "study", "experiment"),
    "location": ("location", "location name", "loc", "site", "environment", "env", "locality"),
    "year": ("year", "study year", "season"),
    "replication": (
        *("replication", "rep", "replicate", "repetition", "rep number", "rep no"),
        *("replication number", "replicate number"),
    ),
    "block": (
        *("incomplete block", "iblock", "sub block", "block", "block number", "block no"),
        *("blk", "bloc"),
    ),
    "row": ("row", "row number", "row no", "field row"),
    "column": ("column", "col", "col number", "column number", "col no", "field column", "range"),
    "check": ("check", "is check", "checks", "is a control", "control", "entry type"),
    "date": ("date",),
    "organs": ("organs", "n organs", "number of organs", "subsamples"),
}


def find_columns(
    headings: Sequence[str], trait: str, chosen: Mapping[str, str | None]
) -> dict[str, str]:
    """Gives the heading of each role that the table has, and of the trait as `value`.

    `chosen` names a role's column outright, or with None says that it has none.
    """
    if unknown := [role for role in chosen if role not in HEADINGS]:
        raise UsageError(f"{unknown[0]!r} is not a column's role: they are {', '.join(HEADINGS)}")
    columns: dict[str, str] = {}
    for role, name in {"value": trait, **chosen}.items():
        if name is None:
            continue
        heading = name if name in headings else _first_of([name], headings)
        if heading is None:
            raise SheetError(f"the table has no column {name!r}: it has {', '.join(headings)}")
        if heading in columns.values():
            raise UsageError(f"the column {heading!r} cannot be used for two things")
        columns[role] = heading
    for role, names in HEADINGS.items():
        free = [heading for heading in headings if heading not in columns.values()]
        if role not in chosen and (heading := _first_of(names, free)):
            columns[role] = heading
    if "genotype" not in columns:
        raise SheetError(f"the table has no column of genotypes: it has {', '.join(headings)}")
    return columns


def _first_of(names: Sequence[str], headings: Sequence[str]) -> str | None:
    found = (h for name in names for h in headings if heading_key(h) == heading_key(name))
    return next(found, None)
