"""Saves what people mark on a photo. Every revision is kept, beside the scans."""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from pockmark.assays import assay_named
from pockmark.assays.annotation import Annotation, DrawnMark, Outline
from pockmark.errors import Outdated, UsageError
from pockmark.schema.result import ModelInfo, Result
from pockmark.store import rows
from pockmark.store.records import Review
from pockmark.store.scans import figures_json, load_results
from pockmark.store.store import Store
from pockmark.store.tables import captures, reviews

MAX_MARKS, MAX_ORGANS, MAX_CORNERS = 20_000, 200, 5_000


class Correction(Annotation):
    """What the Review page sends."""

    based_on: int  # the revision that was edited; 0 if there was none
    scan: str | None  # the id of the scan that the drawing began from; None for a bare photo
    accepted: bool
    organs: list[Outline] = Field(max_length=MAX_ORGANS)
    marks: list[DrawnMark] = Field(max_length=MAX_MARKS)


@dataclass(frozen=True)
class Draft:
    """A person's drawing, with what it began from."""

    drawn: Annotation
    began_from: Result | None
    model: ModelInfo
    size_wh: tuple[int, int]

    @property
    def from_scratch(self) -> bool:
        return self.began_from is None or self.began_from.status != "ok"

    @property
    def start(self) -> Annotation:
        """What was there before the person changed anything."""
        if self.began_from and not self.from_scratch:
            return Annotation.of(self.began_from).within(self.size_wh)
        if assay_named(self.model.assay).needs_outline:
            return Annotation()
        return Annotation(organs=[Outline.of_photo(self.size_wh)])

    @property
    def is_changed(self) -> bool:
        return not self.drawn.looks_like(self.start)

    def tidied(self, ground: list[Outline] | None = None) -> "Draft":
        """Returns it within the photo, and with its organs settled.

        Without an outline the whole photo is the organ, but only if it was so at the start.
        A drone's frame keeps its `ground`, which a survey gave it.
        """
        drawn = self.drawn.within(self.size_wh)
        whole = [organ for organ in self.start.organs if organ.is_whole(self.size_wh)]
        organs = ground or drawn.organs or whole
        return replace(self, drawn=drawn.model_copy(update={"organs": organs}))

    def obstacle(self) -> str | None:
        """Says why it cannot be accepted, if so."""
        assay, drawn, scanned = assay_named(self.model.assay), self.drawn, self.began_from
        if not drawn.organs:
            return f"outline the {assay.organ_noun or 'region'} first: only what is on it counts"
        if not assay.has_marks:
            return None if drawn.score else "choose the plot's score"
        if scanned and self.from_scratch and not drawn.marks:
            if scanned.status == "retake":
                return "this photo is too poor to show that there is no damage: take it again"
            if not self.is_changed:
                return "the model could not count this photo: mark it, outline it, or take it again"
        return None

    def result(self) -> Result:
        """Measures it. A review that changes nothing has its scan's own figures."""
        if self.began_from and not self.from_scratch and not self.is_changed:
            return self.began_from
        return assay_named(self.model.assay).measure(self.drawn, self.model, self.size_wh)

    def columns(self) -> dict[str, Any]:
        return {
            "assay": self.model.assay,
            "model": self.model.as_json(),
            "width": self.size_wh[0],
            "height": self.size_wh[1],
            "is_changed": self.is_changed,
            "from_scratch": self.from_scratch,
            "figures": figures_json(self.result()),
            "annotation": self.drawn.model_dump_json(exclude_none=True),
        }


def save_review(
    store: Store,
    capture_id: str,
    correction: Correction,
    offered: ModelInfo,
    size_wh: tuple[int, int],
) -> None:
    """Adds a revision. `offered` has the assay and the classes that the person could mark."""
    with store.database.snapshot() as connection:
        photo = rows.load_one(connection, capture_id)
        if correction.scan and correction.scan not in {scan.id for scan in photo.scans}:
            raise UsageError("this photo has no such scan")
        scanned = load_results(connection, [correction.scan]).get(correction.scan or "")
        before = photo.reviews.get(scanned.model.assay if scanned else offered.assay)
        ground = None
        if photo.is_frame and scanned and scanned.organs:
            # It speaks for all the ground that the frame has owned while it was reviewed.
            ground = load_annotation(connection, capture_id, before).organs if before else []
            ground += [organ for organ in Annotation.of(scanned).organs if organ not in ground]
    model = before.model if before else scanned.model if scanned else offered
    drawn = Annotation(organs=correction.organs, marks=correction.marks, score=correction.score)
    draft = Draft(drawn, scanned, _with_classes(model, drawn, offered), size_wh).tidied(ground)
    _check_shapes(draft)
    # An edit that leaves an accepted review unfit for that is kept, and it must be accepted again.
    obstacle = draft.obstacle()
    if obstacle and correction.accepted and not (before and before.accepted):
        raise UsageError(obstacle)
    row = draft.columns() | {"capture_id": capture_id, "scan_id": correction.scan}
    row |= {"revision": photo.revision + 1, "accepted": correction.accepted and not obstacle}
    with store.database.writing() as connection:
        unchanged = captures.update().filter_by(id=capture_id, revision=correction.based_on)
        if (
            photo.revision != correction.based_on
            or not connection.execute(unchanged.values(revision=row["revision"])).rowcount
        ):
            raise Outdated("someone else has corrected this photo since you opened it")
        insert_review(connection, row | {"saved_at": rows.in_utc()})
        rows.summarise(connection, [capture_id])
        rows.touch_flights(connection, [photo.flight])


def insert_review(connection: sa.Connection, row: dict[str, Any]) -> None:
    earlier = reviews.update().filter_by(capture_id=row["capture_id"], assay=row["assay"])
    connection.execute(earlier.where(reviews.c.is_latest).values(is_latest=False))
    connection.execute(reviews.insert(), row | {"is_latest": True})


def load_annotation(connection: sa.Connection, capture_id: str, review: Review) -> Annotation:
    query = sa.select(reviews.c.annotation)
    own = query.filter_by(capture_id=capture_id, revision=review.revision)
    return Annotation.model_validate_json(connection.execute(own).scalar_one())


def reviewed_classes(store: Store, assay: str) -> list[str]:
    """Returns the classes of the store's reviews, which a later model may not have."""
    query = sa.select(reviews.c.model).filter_by(assay=assay, is_latest=True).distinct()
    with store.database.reading() as connection:
        texts = sorted(connection.scalars(query.where(reviews.c.accepted | reviews.c.is_changed)))
    models = map(ModelInfo.model_validate_json, texts)
    return list(dict.fromkeys(name for model in models for name in model.classes))


def _with_classes(model: ModelInfo, drawn: Annotation, offered: ModelInfo) -> ModelInfo:
    """Adds the classes that are marked to those that the review began with."""
    known = list(dict.fromkeys([*model.classes, *offered.classes]))
    marked = {mark.name for mark in drawn.marks}
    if unknown := marked - set(known):
        raise UsageError(f"unknown class {unknown.pop()!r}: the classes are {', '.join(known)}")
    return model.but(classes=[name for name in known if name in marked or name in model.classes])


def _check_shapes(draft: Draft) -> None:
    for shape in (*draft.drawn.organs, *draft.drawn.marks):
        left, top, right, bottom = shape.xyxy
        if left == right or top == bottom:
            raise UsageError("an outline or a mark lies outside the photo, or has no area")
        if len(shape.outline) > MAX_CORNERS:
            raise UsageError(f"an outline has over {MAX_CORNERS:,} corners")
