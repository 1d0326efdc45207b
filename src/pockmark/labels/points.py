"""A sheet of points or boxes: a row a mark, in one sheet for all photos or one for each."""

from pathlib import Path

from pockmark.labels.entries import MALFORMED, Entry, Label, box, describe, point
from pockmark.sheet import MissingColumns, Row, number, read_sheet

PHOTO_HEADINGS = (
    *("photo", "image", "file", "file name", "image name", "photo name", "source"),
    *("path", "image path", "img", "picture"),
)

_POINT = {
    "x": ("x", "x px", "cx", "center x", "centre x"),
    "y": ("y", "y px", "cy", "center y", "centre y"),
}
_BOX = {
    "left": ("xmin", "x1", "left"),
    "top": ("ymin", "y1", "top"),
    "right": ("xmax", "x2", "right"),
    "bottom": ("ymax", "y2", "bottom"),
}
_OTHERS = {"photo": PHOTO_HEADINGS, "class": ("class", "class name", "category", "type", "label")}


def read_points(file: Path) -> list[Entry] | None:
    """None for a sheet about something else. A row with no coordinates marks a clean photo."""
    for coordinates in (_BOX, _POINT):
        try:
            sheet = read_sheet(file, coordinates, _OTHERS)
        except MissingColumns:
            continue
        own = "photo" not in sheet.columns
        entries = {file.name: Entry(file, file.name)} if own else {}
        for row in sheet.rows:
            photo = file.name if own else row["photo"]
            entry = entries.setdefault(photo.casefold() if not own else photo, Entry(file, photo))
            try:
                entry.labels += _labels(row, list(coordinates))
            except MALFORMED as error:
                entry.faults.append(f"line {row.line}: {describe(error)}")
        return list(entries.values())
    return None


def _labels(row: Row, roles: list[str]) -> list[Label]:
    if not any(row[role] for role in roles):
        return []
    values = [number(row[role]) for role in roles]
    return [point(row["class"], *values) if len(values) == 2 else box(row["class"], values)]
