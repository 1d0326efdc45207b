"""From folders of photos and labels to one checked set."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pockmark.assays import Assay
from pockmark.errors import SheetError, UsageError
from pockmark.inputs.sheet import number
from pockmark.labels.classes import Classes
from pockmark.labels.entries import Entry
from pockmark.labels.formats import FORMATS, Contents, read_folder
from pockmark.labels.inventory import Found, Inventory, inspect_photos
from pockmark.labels.labelset import LabelledPhoto, LabelSet, Problem
from pockmark.labels.placing import Placed, Unusable, place
from pockmark.labels.sheets import Lookup, columns_of, read_scores
from pockmark.labels.split import join_samples, part_named, sample_of

_ONE_FILE_A_PHOTO = ("labelme", "voc")


@dataclass(frozen=True)
class Reading:
    """What the user may say about a set."""

    assay: Assay
    format: str | None = None
    classes: Sequence[str] = ()
    organ_class: str | None = None
    point_pad_px: float = 18
    sheet: Path | None = None  # of further columns
    mm_per_px: float | None = None


def read_labels(data: Sequence[Path], reading: Reading) -> LabelSet:
    paths = dict.fromkeys(Path(os.path.abspath(path)) for path in data)
    folders = [read_folder(path, reading.assay) for path in paths]
    chosen = [_choose_formats(folder, reading) for folder in folders]
    entries = [entry for formats in chosen for of in formats.values() for entry in of]
    labels = [label for entry in entries for label in entry.labels]
    classes = Classes.of(labels, reading.assay, reading.classes, reading.organ_class)
    joiner = _Joiner(reading, classes)
    common = Path(os.path.commonpath([folder.root for folder in folders]))
    for folder, formats in zip(folders, chosen, strict=True):
        joiner.add(folder, formats, folder.root.relative_to(common))
    photos, problems = join_samples(joiner.photos, joiner.likeness)
    marks = [label for label in labels if not classes.is_organ(label)]
    names, formats_used = classes.names, {name for formats in chosen for name in formats}
    if not reading.assay.has_marks:
        photos, names = _number_scores(photos, reading.classes, problems)
        marks, formats_used = [], formats_used | ({"scores"} if photos else set())
    return LabelSet(
        photos=photos,
        classes=names,
        formats=sorted(formats_used),
        problems=joiner.problems + problems,
        notes=list(dict.fromkeys(note for folder in folders for note in folder.notes)),
        photos_found=sum(len(folder.photos) for folder in folders),
        marks_found=Counter(
            mark.name if (at := classes.place_of(mark)) is None else names[at] for mark in marks
        ),
        marks_are_outlined=all(mark.kind == "outline" for mark in marks),
        rendered=bool(entries) and all(entry.rendered for entry in entries),
    )


def _choose_formats(folder: Contents, reading: Reading) -> dict[str, list[Entry]]:
    """Marks come from one format, and organs from that or from another."""
    present = {name: folder.entries[name] for name in FORMATS if folder.entries.get(name)}
    if reading.format and reading.format not in present:
        raise UsageError(f"{folder.root} has no labels in the format {reading.format}")
    every = [label for entries in present.values() for e in entries for label in e.labels]
    is_organ = Classes.of(every, reading.assay, reading.classes, reading.organ_class).is_organ
    tallies = {
        name: Counter(is_organ(label) for entry in entries for label in entry.labels)
        for name, entries in present.items()
    }
    of_marks = {name: tally[False] for name, tally in tallies.items() if tally[False]}
    if not reading.format and len(set(of_marks.values())) > 1:
        found = " and ".join(f"{count} marks as {name}" for name, count in of_marks.items())
        raise UsageError(f"{folder.root} has {found}: choose with --format")
    first = reading.format or next(iter(of_marks or present), None)
    chosen = {first: present[first]} if first else {}
    if first and not tallies[first][True]:
        only_organs = [name for name, tally in tallies.items() if set(tally) == {True}]
        chosen |= {name: present[name] for name in only_organs[:1]}
    if unused := [name for name in present if name not in chosen]:
        folder.notes.append(f"its labels as {' and '.join(unused)} are not used; see --format")
    return chosen


class _Joiner:
    """Brings each photo and its labels together."""

    def __init__(self, reading: Reading, classes: Classes) -> None:
        self._reading, self._classes = reading, classes
        self.photos: list[LabelledPhoto] = []
        self.likeness: list[str] = []
        self.problems: list[Problem] = []

    def add(self, folder: Contents, formats: dict[str, list[Entry]], prefix: Path) -> None:
        problems = list(folder.problems)
        found = inspect_photos(folder.root, folder.photos)
        problems += [Problem(photo.name, photo.fault, True) for photo in found if photo.fault]
        entries = self._match(folder.root, found, formats, problems)
        lookup, scored = Lookup(found), {}
        columns = self._columns(folder.sheets, lookup)
        if is_plots := not self._reading.assay.has_marks:
            sheets = [self._reading.sheet] if self._reading.sheet else folder.sheets
            scored = {v: plot for plot in read_scores(sheets, lookup, problems) for v in plot[2]}
        reported = {problem.file for problem in problems}
        for photo in found:
            own = entries.get(photo, {})
            if photo.name in reported:
                continue
            if photo not in scored if is_plots else next(iter(formats), None) not in own:
                problems.append(
                    Problem(photo.name, f"has no {'score' if is_plots else 'labels'}", True)
                )
                continue
            labelled = self._label(photo, list(own.values()), folder.root, prefix, problems)
            if labelled and photo in scored:
                plot, score, _, row = scored[photo]
                name = f"{(prefix / plot).as_posix()} {score}"
                labelled = replace(labelled, sample=name, plot=name, score_class=score, columns=row)
            if labelled:
                self.photos.append(replace(labelled, columns=labelled.columns | columns[photo]))
                self.likeness.append(photo.pixels_hash)
        self.problems += [replace(p, file=(prefix / p.file).as_posix()) for p in problems]

    def _columns(self, sheets: list[Path], lookup: Lookup) -> dict[Found, dict[str, str]]:
        columns: dict[Found, dict[str, str]] = defaultdict(dict)
        for sheet in filter(None, [*sheets, self._reading.sheet]):
            try:
                for photo, cells in columns_of(sheet, lookup).items():
                    columns[photo] |= cells
            except SheetError:
                if sheet == self._reading.sheet:
                    raise
        return columns

    @staticmethod
    def _match(
        root: Path, found: list[Found], formats: dict[str, list[Entry]], problems: list[Problem]
    ) -> dict[Found, dict[str, list[Entry]]]:
        inventory = Inventory(root, found)
        matched: dict[Found, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for name, entries in formats.items():
            for entry in entries:
                photos = inventory.meant_by(entry, by_own_name=name in _ONE_FILE_A_PHOTO)
                file = entry.file.relative_to(root).as_posix()
                if len(photos) == 1:
                    matched[photos[0]][name].append(entry)
                elif photos:
                    rivals = " or ".join(photo.name for photo in photos[:3])
                    problems.append(Problem(file, f"its labels may be of {rivals}", True))
                else:
                    which = "" if entry.photo == entry.file.name else f" {entry.photo}"
                    problems.append(Problem(file, f"labels a photo{which} that is not here", True))
        return matched

    def _label(
        self,
        photo: Found,
        by_format: list[list[Entry]],
        root: Path,
        prefix: Path,
        problems: list[Problem],
    ) -> LabelledPhoto | None:
        placed, columns, parts = Placed(), dict[str, str](), []
        for entries in by_format:
            try:
                for entry in _distinct(entries):
                    one = place(
                        entry, photo, self._classes, self._reading.assay, self._reading.point_pad_px
                    )
                    placed = Placed(
                        placed.organs + one.organs,
                        placed.marks + one.marks,
                        placed.notes + one.notes,
                    )
                    columns |= entry.columns
            except Unusable as fault:
                file = entries[0].file.relative_to(root).as_posix()
                problems.append(Problem(photo.name, f"{fault}, in {file}", True))
                return None
            for entry in entries:
                shared = entry.photo != entry.file.name and entry.file.stem not in photo.name
                words = re.split(r"[\W_]+", entry.file.stem) if shared else []
                parts.append(part_named([*words, entry.columns.get("split", "")]))
        if len(sides := set(filter(None, parts))) > 1:
            placed.notes.append(
                f"is on both sides of the split, in {' and '.join(sorted(sides))}: it only trains"
            )
            parts = ["train"]
        entries_of = [entry for entries in by_format for entry in entries]
        if entries_of and not any(entry.labels or entry.rendered for entry in entries_of):
            placed.notes.append("is listed with no labels, and is taken to have no marks")
        problems += [Problem(photo.name, note, False) for note in placed.notes]
        name = (prefix / photo.name).as_posix()
        marks = sorted(placed.marks, key=lambda mark: mark[0].xyxy.round().tolist())
        return LabelledPhoto(
            path=photo.path,
            name=name,
            sha256=photo.sha256,
            size_wh=photo.size_wh,
            sample=f"{prefix}/{columns['sample']}" if columns.get("sample") else sample_of(name),
            organs=sorted(placed.organs, key=lambda organ: organ.xyxy.round().tolist()),
            marks=[shape for shape, _ in marks],
            mark_classes=[class_id for _, class_id in marks],
            part=next(filter(None, parts), None) or part_named(PurePosixPath(name).parent.parts),
            mm_per_px=_scale(columns.get("mm_per_px", ""))
            or self._reading.mm_per_px
            or photo.mm_per_px,
            columns={"folder": PurePosixPath(name).parent.as_posix()} | columns,
        )


def _distinct(entries: list[Entry]) -> list[Entry]:
    """A photo may be listed twice alike, or have its classes in separate files."""
    taken: list[Entry] = []
    for entry in entries:
        names = {label.name for label in entry.labels}
        rival = next((e for e in taken if names & {label.name for label in e.labels}), None)
        if rival is None:
            taken.append(entry)
        elif len(rival.labels) != len(entry.labels):
            raise Unusable(f"it has other labels in {entry.file.name} too")
    return taken


def _scale(text: str) -> float | None:
    try:
        return max(number(text), 0) or None
    except ValueError:
        return None


def _number_scores(
    photos: list[LabelledPhoto], given: Sequence[str], problems: list[Problem]
) -> tuple[list[LabelledPhoto], list[str]]:
    """Turns each score into its place among the classes."""
    names = list(given) or sorted({str(photo.score_class) for photo in photos})
    for photo in photos:
        if str(photo.score_class) not in names:
            text = f"unknown score {photo.score_class}: the scores are {', '.join(names)}"
            problems.append(Problem(photo.name, text, True))
    known = [photo for photo in photos if str(photo.score_class) in names]
    return [replace(p, score_class=names.index(str(p.score_class))) for p in known], names
