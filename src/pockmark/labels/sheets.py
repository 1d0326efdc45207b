"""Sheets about photos: plots' scores, and columns such as cultivar."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from pockmark.errors import SheetError
from pockmark.inputs.files import VIDEO_SUFFIXES
from pockmark.inputs.sheet import MissingColumns, Row, Sheet, heading_key, number, read_sheet
from pockmark.labels.inventory import Found, stem_key
from pockmark.labels.labelset import Problem
from pockmark.labels.points import PHOTO_HEADINGS
from pockmark.labels.split import part_named
from pockmark.schema.names import PLOT_HEADINGS, Naming, name_key

_SCORE = ("score", "damage score", "weevil score", "plot score", "rating", "damage", "grade")
_VIEWS = {
    "first": ("top", "photo 1", "image 1", "view 1", "front", "top photo", *PHOTO_HEADINGS),
    "second": ("bottom", "photo 2", "image 2", "view 2", "back", "bottom photo", "video"),
}


class Lookup:
    """Finds photos by what a sheet may call them: file, sample or folder."""

    def __init__(self, photos: list[Found]) -> None:
        self._levels: list[dict[str, list[Found]]] = [defaultdict(list) for _ in range(5)]
        for photo in photos:
            path = PurePosixPath(photo.name)
            stem = path.stem if path.suffix.lower() in VIDEO_SUFFIXES else stem_key(photo.name)
            sample = Naming().name_of(path.name, []).sample or ""
            numbered = stem[:-2] if stem[-2:] in ("_1", "_2", "-1", "-2", " 1", " 2") else ""
            names = (photo.name, sample, stem, path.parent.name, numbered)
            for level, name in zip(self._levels, names, strict=True):
                level[name_key(name)].append(photo)

    def __call__(self, text: str) -> list[Found]:
        keys = [name_key(text.replace("\\", "/")), name_key(stem_key(text))]
        return next((level[k] for level in self._levels for k in keys if k and level.get(k)), [])


def columns_of(sheet_file: Path, lookup: Lookup) -> dict[Found, dict[str, str]]:
    """Each photo's row, in a sheet that has a column of photos or of samples."""
    rows = read_sheet(sheet_file, {"photo": (*PHOTO_HEADINGS, *PLOT_HEADINGS)}).rows
    return {photo: row.cells for row in rows for photo in lookup(row["photo"])}


def read_scores(
    files: list[Path], lookup: Lookup, problems: list[Problem]
) -> list[tuple[str, int, list[Found], dict[str, str]]]:
    """Each plot's name, score, views and row."""
    sheets = {file: sheet for file in files if (sheet := _score_sheet(file, problems))}
    rows = [(file, row) for file, sheet in sheets.items() for row in sheet.rows]
    claims: dict[Found, list[tuple[str, int, Row]]] = defaultdict(list)
    for file, row in rows:
        where = f"{file.name}, line {row.line}"
        named = [row[view] for view in _VIEWS if row[view]] or [row["plot"]]
        views = [_of_its_replication(lookup(name), row) for name in named]
        if not all(views):
            missing = named[views.index([])]
            problems.append(Problem(where, f"no photo or video of {missing!r} is here", True))
        elif (score := _score(row["score"])) is None:
            problems.append(
                Problem(where, f"the score {row['score']!r} is not one of 1 to 9", True)
            )
        else:
            for photo in dict.fromkeys(photo for photos in views for photo in photos):
                claims[photo].append((where, score, row))
    plots: dict[str, tuple[str, int, list[Found], dict[str, str]]] = {}
    for photo, (first, *others) in claims.items():
        where, score, row = first
        if rival := next((other for other in others if other[1] != score), None):
            text = f"has the score {score} in {where}, and {rival[1]} in {rival[0]}"
            problems.append(Problem(photo.name, text, True))
            continue
        plot = "/".join(filter(None, [row["replication"], row["plot"]])) or where
        plots.setdefault(f"{name_key(plot)} {score}", (plot, score, [], row.cells))[2].append(photo)
    return list(plots.values())


def _score_sheet(file: Path, problems: list[Problem]) -> Sheet | None:
    optional = _VIEWS | {"plot": PLOT_HEADINGS, "replication": ("replication", "rep", "block")}
    try:
        headings = read_sheet(file, {"any": (*PLOT_HEADINGS, *_VIEWS["first"])}).headings
        # Breedbase heads a trait with its name and its term, here CO_331:0000207.
        by_term = [heading for heading in headings if heading_key(heading).endswith("3310000207")]
        first = (
            {"plot": PLOT_HEADINGS} if _has(headings, PLOT_HEADINGS) else {"first": _VIEWS["first"]}
        )
        return read_sheet(file, first | {"score": (*by_term, *_SCORE)}, optional)
    except MissingColumns:
        return None
    except SheetError as error:
        problems.append(Problem(file.name, str(error), True))
        return None


def _has(headings: list[str], names: tuple[str, ...]) -> bool:
    return bool(set(map(heading_key, headings)) & set(map(heading_key, names)))


def _of_its_replication(photos: list[Found], row: Row) -> list[Found]:
    wanted = Naming(replication=row["replication"] or None).name_of(None, []).replication

    def fits(photo: Found) -> bool:
        folders = [part for part in PurePosixPath(photo.name).parts if not part_named([part])]
        own = Naming().name_of("/".join(folders), []).replication
        return not wanted or own in (None, wanted)

    return list(filter(fits, photos))


def _score(text: str) -> int | None:
    try:
        score = number(text)
    except ValueError:
        return None
    return int(score) if score in range(1, 10) else None
