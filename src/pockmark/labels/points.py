"""A sheet of points or boxes: a row a mark, in one sheet for all photos or one for each."""

from dataclasses import replace
from pathlib import Path, PurePath

from pockmark.inputs.files import PHOTO_SUFFIXES
from pockmark.inputs.sheet import MissingColumns, Sheet, number, read_sheet
from pockmark.labels.entries import MALFORMED, Entry, box, describe, point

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
        return _entries(file, sheet, list(coordinates))
    return None


def _entries(file: Path, sheet: Sheet, roles: list[str]) -> list[Entry]:
    # ImageJ heads the photo's name with `Label`.
    suffixes = {PurePath(row["class"]).suffix.lower() for row in sheet.rows}
    is_imagej = "photo" not in sheet.columns and bool(suffixes) and suffixes <= PHOTO_SUFFIXES
    has_photos = is_imagej or "photo" in sheet.columns
    entries = {} if has_photos else {file.name.casefold(): Entry(file, file.name)}
    for row in sheet.rows:
        photo = row["class" if is_imagej else "photo"] if has_photos else file.name
        entry = entries.setdefault(photo.casefold(), Entry(file, photo))
        if not any(row[role] for role in roles):
            continue
        try:
            name, values = "" if is_imagej else row["class"], [number(row[role]) for role in roles]
            entry.labels.append(point(name, *values) if len(values) == 2 else box(name, values))
        except MALFORMED as error:
            entry.faults.append(f"line {row.line}: {describe(error)}")
    in_shares = all(label.shape.xyxy.max() <= 1 for e in entries.values() for label in e.labels)
    return [replace(entry, relative=in_shares) for entry in entries.values()]
