"""Which sample and section a photo shows, from a QR code, its file name and its folders."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import AfterValidator

from pockmark.schema.manifest import Strict

DEFAULT_PATTERN = r"(?P<sample>.+?)(?:[ _-]+(?P<section>[A-D]|top|bottom|front|back|view ?\d))?"
MAX_NAME_LENGTH = 200
# How a sheet may head its column of plots.
PLOT_HEADINGS = (
    *("plot id", "plot name", "observationunit name", "unique id", "sample id", "plot", "sample"),
    *("plot number", "plot no", "plot code", "sample name", "id", "name"),
)

_PARTS = ("trial", "replication", "sample", "section")
_LABEL = "pm/"
_DATE = r"(?:19|20)\d\d[-_. ]?[01]\d[-_. ]?[0-3]\d"
_SERIAL = re.compile(
    rf"""
      _?(?:img|mvimg|mg|dsc[nf]?|dji|pxl|gopr|cimg|imgp|sam|pict|mvi|vid|win)[-_ ]?e?\d{{4}}
        (?:[-_.~ ]?(?:\d|hdr|wa|mp|portrait|night|burst|cover|pro|edited|[dwztv]$))*
    | (?:image|photo|picture|capture|capt|frame|snapshot|untitled)(?:[-_ ]?\d[-_\d ]*)?
    | (?:whatsapp\ image|screenshot|screen\ shot|signal|photo\ on)[-_ ]{_DATE}.*
    | {_DATE}[-_ T]\d\d[-_.:]?\d\d[-_.:]?\d\d[-_.\dZ]*
    | p[\dabc]\d{{6}}
    | [\da-f]{{8}}(?:-[\da-f]{{4}}){{3}}-[\da-f]{{12}}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_COPY = re.compile(r"(?: ?\(\d+\)| (?:- )?copy(?: \d+)?|~[\da-f]+)+$", re.IGNORECASE)
_REPLICATION = re.compile(r"(?:rep|replicate|replication|block|r)[ _.-]?(\d+)", re.IGNORECASE)
_NO_TRIAL = re.compile(rf"DCIM|Camera|[1-9]\d\d[A-Z_][A-Z\d_]{{4}}|{_DATE}")


class Name(Strict):
    trial: str | None = None
    replication: str | None = None
    sample: str | None = None
    section: str | None = None

    @classmethod
    def tidy(cls, **parts: str | None) -> "Name":
        """Spells alike what people type differently: `Rep 01` is 1, and section `b` is B."""
        clean = {
            part: " ".join(text.split()) for part, text in parts.items() if text and text.strip()
        }
        if replication := clean.get("replication"):
            number = _REPLICATION.fullmatch(replication) or re.fullmatch(r"(\d+)", replication)
            clean["replication"] = (number[1].lstrip("0") or "0") if number else replication
        if "section" in clean:
            clean["section"] = clean["section"].upper()
        return cls(**clean)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.sample or "(no name)", self.section]))


@lru_cache(maxsize=4096)
def name_key(text: str) -> str:
    """The same for `Plot_007` and `plot 7`, as a sheet and a file may spell one name."""
    spaced = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()
    return re.sub(r"(?<![\d.])0+(?=\d)", "", re.sub(r"^(\d+)\.0$|\.$", r"\1", spaced))


def label_text(name: Name) -> str:
    """For a QR code. Unlike `p12 A`, it keeps every part of a name apart."""
    return _LABEL + "/".join(quote(getattr(name, part) or "", safe=" ") for part in _PARTS)


def group_views(paths: Sequence[str]) -> list[list[int]]:
    """Which photos show one plot: those of one folder whose names differ only in the view."""
    plots: dict[object, list[int]] = {}
    for index, path in enumerate(map(PurePosixPath, paths)):
        name = Naming().name_of(path.name, [])
        plot = (path.parent, name_key(name.sample or "")) if name.section else index
        plots.setdefault(plot, []).append(index)
    return list(plots.values())


def _names_a_sample(pattern: str) -> str:
    try:
        groups = set(re.compile(pattern).groupindex)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    if "sample" not in groups or not groups <= set(_PARTS):
        raise ValueError(f"needs a group (?P<sample>...), and may name only {', '.join(_PARTS)}")
    return pattern


class Naming(Strict):
    """A source's rules. What it sets outright wins over folders and patterns."""

    pattern: Annotated[str, AfterValidator(_names_a_sample)] = DEFAULT_PATTERN
    trial: str | None = None
    replication: str | None = None

    def name_of(self, path: str | None, qr_codes: list[str]) -> Name:
        """`path` is below the source's folder, and None for a frame of a video."""
        parts: dict[str, str] = {}
        if path:
            parts = _from_folders(PurePosixPath(path).parent.parts)
            stem = _COPY.sub("", PurePosixPath(path).stem)
            parts |= {} if _SERIAL.fullmatch(stem) else _parse(stem, self.pattern)
        # A web address is some maker's, on a colour card or a box.
        labels = [code for code in qr_codes if not re.match(r"\w+://|www\.", code, re.IGNORECASE)]
        if len(labels) == 1:
            label = _own_label(labels[0]) or _parse(labels[0], self.pattern)
            label = label or _parse(labels[0], DEFAULT_PATTERN)
            if label and label["sample"].casefold() != parts.get("sample", "").casefold():
                parts.pop("section", None)
            parts |= label
        fixed = {"trial": self.trial, "replication": self.replication}
        return Name.tidy(**(parts | {part: text for part, text in fixed.items() if text}))


def _own_label(text: str) -> dict[str, str]:
    values = text.removeprefix(_LABEL).split("/")
    if not text.startswith(_LABEL) or len(values) != len(_PARTS) or not values[2].strip():
        return {}
    return {part: unquote(value) for part, value in zip(_PARTS, values, strict=True) if value}


def _parse(text: str, pattern: str) -> dict[str, str]:
    text = " ".join(text.split())
    found = re.fullmatch(pattern, text, re.IGNORECASE) if len(text) <= MAX_NAME_LENGTH else None
    if not found or not found["sample"]:
        return {}
    return {part: value for part, value in found.groupdict().items() if value}


def _from_folders(folders: tuple[str, ...]) -> dict[str, str]:
    """A folder such as `rep2` is the replication. The others, but for a camera's, are the trial."""
    replications = [folder for folder in folders if _REPLICATION.fullmatch(folder.strip())]
    trial = [f for f in folders if f not in replications[-1:] and not _NO_TRIAL.fullmatch(f)]
    return {"trial": "/".join(trial), "replication": "".join(replications[-1:])}
