"""Pascal VOC's XML."""

from pathlib import Path
from xml.etree.ElementTree import Element

from pockmark.inputs.sheet import number
from pockmark.labels.entries import MALFORMED, Entry, box, describe, size_of

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(file: Path, annotation: Element) -> Entry:
    size_wh = size_of(
        *((annotation.findtext(f"size/{s}") or "").strip() for s in ("width", "height"))
    )
    entry = Entry(file, (annotation.findtext("filename") or file.name).strip(), size_wh=size_wh)
    for index, thing in enumerate(annotation.findall("object"), 1):
        try:
            texts = {child.tag: child.text or "" for child in thing.findall("bndbox/*")}
            corners = [number(texts[corner]) for corner in _CORNERS]
            entry.labels.append(box(thing.findtext("name") or "", corners))
        except MALFORMED as error:
            entry.faults.append(f"object {index}: {describe(error)}")
    return entry
