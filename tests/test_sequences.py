"""Scans, names, reviews and restarts in any order, against a small model of the rules."""

import csv
import html
import io
import json
import os
import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from pockmark import recording
from pockmark.assays import ASSAYS, unmeasured
from pockmark.assays.annotation import Annotation
from pockmark.inputs.files import find_photos
from pockmark.schema.options import Options
from pockmark.schema.result import corners_of
from pockmark.store import rows, tables
from pockmark.store.results import current
from pockmark.store.scans import figures_json
from stores import FakeEngine, blank_photo, model_info, pages, send_review

# A photo has six places for a mark of 20 x 20 px. Each organ's outline, area and places:
ORGANS = {
    "all": ([[10, 10], [590, 10], [590, 390], [300, 390], [10, 390]], 220_400, {0, 1, 2, 3, 4, 5}),
    "left": ([[10, 10], [300, 10], [300, 390], [200, 390], [10, 390]], 110_200, {0, 1, 2}),
    "cut": ([[0, 10], [590, 10], [590, 390], [300, 390], [0, 390]], 224_200, {0, 1, 2, 3, 4, 5}),
}
# What the model sees in each content: an organ, and how sure it is of a mark in each place.
CONTENTS = {
    b"1": ("all", {0: 0.9, 1: 0.5, 4: 0.9}),
    b"2": ("all", {2: 0.5}),
    b"3": ("cut", {3: 0.9, 5: 0.5}),
    b"4": ("left", {0: 0.9, 1: 0.9}),
    b"5": None,  # blurred
}
FILES = {"p1 A.jpg": b"1", "p1 B.jpg": b"2", "p1 A (2).jpg": b"5", "p2 A.jpg": b"3"}
FILES |= {"p2 A (2).jpg": b"4", "IMG_0001.jpg": b"1"}
THRESHOLDS = (0.4, 0.7)


def drawing(organ, places, name):
    marks = [corners_of([40 + 100 * at, 100, 60 + 100 * at, 120]) for at in sorted(places)]
    return {
        "organs": [{"outline": ORGANS[organ][0]}] if organ else [],
        "marks": [{"name": name, "outline": outline} for outline in marks],
    }


def seen(content, threshold):
    """The model's organ and marks, or None."""
    if CONTENTS[content]:
        organ, sureness = CONTENTS[content]
        return organ, frozenset(at for at, sure in sureness.items() if sure >= threshold)


@dataclass
class Review:
    start: tuple | None  # what the scan that it began from had seen
    drawn: tuple
    accepted: bool

    @property
    def tag(self):
        return "Accepted" if self.accepted else "Corrected" if self.start else "Begun"


@dataclass
class Photo:
    path: str
    content: bytes
    sample: str | None
    section: str | None
    id: str = ""
    aside: bool = False
    vouched: bool = False
    scales: dict = field(default_factory=dict)  # by threshold, the last scanned last
    review: Review | None = None

    def scanned(self, threshold, scale):
        self.scales.pop(threshold, None)
        self.scales[threshold] = scale

    def shown_at(self, *thresholds):
        return next(t for t in (*thresholds, *reversed(self.scales)) if t in self.scales)

    def counted(self, threshold):
        """An organ and the marks on it; "failed"; or None if nobody has looked."""
        if self.review and (self.review.accepted or self.review.start):
            organ, places = self.review.drawn
            return (organ, places & ORGANS[organ][2]) if organ else "failed"
        return (seen(self.content, threshold) or "failed") if threshold in self.scales else None

    def fails(self, threshold):
        counted = self.counted(threshold)
        return counted == "failed" or bool(counted and counted[0] == "cut" and not self.vouched)


def plot_of(sample, photos, threshold):
    """Its status and figures, where A is expected and B is optional."""
    kept = [photo for photo in photos if photo.sample and not photo.aside]
    used, status = [], "complete"
    for section in {"A"} | {photo.section for photo in kept if photo.sample == sample}:
        own = [p for p in kept if (p.sample, p.section) == (sample, section)]
        rivals = [photo for photo in own if not photo.fails(threshold)]
        good = [photo for photo in rivals if photo.counted(threshold)]
        if len({photo.content for photo in rivals}) > 1:
            return "conflict", None
        if not good:
            status = "incomplete"
            continue
        reviews = {
            id(p): p.review for p in good if p.review and (p.review.accepted or p.review.start)
        }
        used.append(
            max(good, key=lambda p: (id(p) in reviews) + bool(p.review and p.review.accepted))
        )
    for photo in used:
        if {(p.sample, p.section) for p in kept if p.content == photo.content} != {
            (sample, photo.section)
        }:
            return "conflict", None
    if status != "complete":
        return status, None
    count = sum(len(photo.counted(threshold)[1]) for photo in used)
    areas = [ORGANS[photo.counted(threshold)[0]][1] for photo in used]
    scales = [photo.scales[photo.shown_at(threshold)] for photo in used]
    weights = [scale**2 if all(scales) else 1 for scale in scales]
    area = sum(area * weight for area, weight in zip(areas, weights, strict=True))
    marked = sum(400 * len(p.counted(threshold)[1]) * w for p, w in zip(used, weights, strict=True))
    density = 100 * count / area if all(scales) else None
    return status, {"count": count, "count_per_cm2": density, "severity_pct": 100 * marked / area}


def table(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def some(machine, number):
    return list(machine.photos.values())[number % len(machine.photos)]


ANY_PHOTO, THRESHOLD = st.integers(0, 5), st.sampled_from(THRESHOLDS)
SCALE = st.sampled_from([None, 0.1, 1.0])


class Bench(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.held, self.running = ExitStack(), ExitStack()
        self.folder = Path(self.held.enter_context(tempfile.TemporaryDirectory()))
        self.held.push(self.running)
        for number, (path, content) in enumerate(FILES.items()):
            (self.folder / path).write_bytes(blank_photo(content))
            os.utime(self.folder / path, (number, number))
        self.photos, self.chosen = {}, None

    def teardown(self):
        self.held.close()

    @initialize(assay=st.sampled_from(["holes", "lesions"]), scale=SCALE)
    def begin(self, assay, scale):
        self.info = model_info(assay=assay)
        self.engine = FakeEngine(self.info, self.look)
        self.restart()
        for path in list(FILES)[::2]:
            self.scan(path, THRESHOLDS[0], scale)

    def look(self, views, threshold):
        if not (found := seen(views[0][-1:], threshold)):
            return unmeasured(self.info, "retake", "too blurred", (600, 400))
        drawn = Annotation(**drawing(*found, self.info.classes[0]))
        return ASSAYS[self.info.assay].measure(drawn, self.info, (600, 400))

    @rule()
    def restart(self):
        self.running.close()
        opened = pages(self.folder / "store", self.engine, sections="A,B?")
        self.client, self.chosen = self.running.enter_context(opened), None
        self.store = self.client.app.state.context.store

    @rule(path=st.sampled_from(list(FILES)), threshold=THRESHOLD, scale=SCALE)
    def scan(self, path, threshold, scale):
        options = Options(confidence=threshold, mm_per_px=scale)
        list(
            recording.scan_files(
                self.store, self.engine, find_photos([self.folder / path]), options
            )
        )
        name = re.match(r"(p\d) (.)|", path).groups()
        photo = self.photos.setdefault(path, Photo(path, FILES[path], *name))
        photo.id = next(r["capture"]["id"] for r in self.records() if r["source"] == path)
        photo.scanned(threshold, scale)

    @rule(number=ANY_PHOTO, scales=st.lists(SCALE, min_size=1, max_size=3))
    def scan_again(self, number, scales):
        photo = some(self, number)
        for scale in scales:
            self.scan(photo.path, photo.shown_at(), scale)

    @rule(threshold=THRESHOLD)
    def rescan(self, threshold):
        due = recording.not_yet_scanned(self.store, self.engine, threshold)
        list(recording.rescan(self.store, self.engine, due, threshold))
        for photo in self.photos.values():
            scale = photo.scales[photo.shown_at()]
            if photo.scales.get(threshold, "unscanned") != scale:
                photo.scanned(threshold, scale)

    def patch(self, photo, **change):
        assert self.client.patch(f"/api/photos/{photo.id}", json=change).status_code == 200

    @rule(number=ANY_PHOTO, sample=st.sampled_from(["p1", "p2", ""]), section=st.sampled_from("AB"))
    def name(self, number, sample, section):
        self.patch(photo := some(self, number), sample=sample, section=section)
        photo.sample, photo.section = sample or None, section

    @rule(number=ANY_PHOTO)
    def set_aside_or_put_back(self, number):
        photo = some(self, number)
        photo.aside = not photo.aside
        self.patch(photo, set_aside=photo.aside)

    @rule(number=ANY_PHOTO)
    def vouch_or_not(self, number):
        photo = some(self, number)
        photo.vouched = not photo.vouched
        self.patch(photo, vouched=photo.vouched)

    def start_of(self, photo):
        if photo.review:
            return photo.review.start
        return seen(photo.content, photo.shown_at(self.chosen, THRESHOLDS[0]))

    def save(self, photo, drawn, accepted):
        """Without an organ, or without a mark on a blurred photo, it cannot be accepted."""
        start, was_accepted = self.start_of(photo), bool(photo.review and photo.review.accepted)
        sent = drawing(*drawn, self.info.classes[0])
        reply = send_review(self.client, photo.id, lambda _: sent, accepted=accepted)
        is_fit = bool(drawn[0] and (start or drawn[1]))
        is_refused = accepted and not is_fit and not was_accepted
        assert reply.status_code == (400 if is_refused else 200), reply.text
        if not is_refused:
            exists = (accepted and is_fit) or drawn != start
            photo.review = Review(start, drawn, accepted and is_fit) if exists else None

    def drawn_on(self, photo):
        return photo.review.drawn if photo.review else self.start_of(photo) or ("all", frozenset())

    @rule(number=ANY_PHOTO, place=st.integers(0, 5), accepted=st.booleans())
    def add_or_delete_a_mark(self, number, place, accepted):
        organ, places = self.drawn_on(photo := some(self, number))
        self.save(photo, (organ or "all", places ^ {place}), accepted)

    @rule(number=ANY_PHOTO, organ=st.sampled_from([*ORGANS, None]), accepted=st.booleans())
    def outline(self, number, organ, accepted):
        photo = some(self, number)
        if organ or self.start_of(photo):
            self.save(photo, (organ, self.drawn_on(photo)[1]), accepted)

    @precondition(lambda self: any(photo.review for photo in self.photos.values()))
    @rule(number=ANY_PHOTO)
    def undo_everything(self, number):
        reviewed = [photo for photo in self.photos.values() if photo.review]
        photo = reviewed[number % len(reviewed)]
        nothing = {"organs": [], "marks": []}
        sent = drawing(*photo.review.start, self.info.classes[0]) if photo.review.start else nothing
        assert send_review(self.client, photo.id, lambda _: sent).status_code == 200
        photo.review = None

    @rule(number=ANY_PHOTO)
    def accept_as_it_is(self, number):
        photo = some(self, number)
        threshold = photo.shown_at(self.chosen, THRESHOLDS[0])
        twins = [other for other in self.photos.values() if other.content == photo.content]
        if not photo.review and self.start_of(photo) and twins == [photo]:
            before = self.plots(threshold)
            assert send_review(self.client, photo.id, accepted=True).status_code == 200
            photo.review = Review(self.start_of(photo), self.start_of(photo), True)
            for plots in (before, after := self.plots(threshold)):
                for row in plots.values():
                    del row["corrected"], row["reviewed"]
            assert after == before

    @property
    def thresholds(self):
        return sorted({threshold for photo in self.photos.values() for threshold in photo.scales})

    def expected(self, threshold):
        photos = sorted(self.photos.values(), key=lambda photo: list(FILES).index(photo.path))
        samples = {photo.sample for photo in photos if photo.sample and not photo.aside}
        return {sample: plot_of(sample, photos, threshold) for sample in samples}

    def download(self, format, **query):
        reply = self.client.get(f"/download/{format}", params=query)
        assert reply.status_code == 200, reply.text
        return reply.text

    def records(self):
        return [json.loads(line) for line in self.download("jsonl").splitlines()]

    def plots(self, threshold):
        return {
            row["plot"]: row for row in table(self.download("csv", model=f"lab-model@{threshold}"))
        }

    @rule(number=st.integers(0, 1))
    def look_at_the_trial(self, number):
        threshold = self.thresholds[number % len(self.thresholds)]
        query = {"model": f"lab-model@{threshold}", "trait": "count"}
        text, plots = self.client.get("/trial", params=query).text, self.expected(threshold)
        self.chosen = threshold if plots else self.chosen
        means = re.findall(r'genotype=(p\d)">.*?<td><b>(.*?)</b>', text, re.DOTALL)
        counts = {name: str(own["count"]) for name, (_, own) in plots.items() if own}
        assert dict(means) == counts
        values = table(self.download("breedbase", **query))
        assert {row["observationunit_name"]: row["count"] for row in values} == (
            dict.fromkeys(plots, ".") | counts
        )

    @invariant()
    def each_plot_has_the_value_that_the_rules_give(self):
        for threshold in self.thresholds:
            plots, expected = self.plots(threshold), self.expected(threshold)
            assert {n: row["status"] for n, row in plots.items()} == {
                n: e[0] for n, e in expected.items()
            }
            for name, row in plots.items():
                for trait in row.keys() & {"count", "count_per_cm2", "severity_pct"}:
                    value = (expected[name][1] or {}).get(trait)
                    assert (float(row[trait]) if row[trait] else None) == pytest.approx(
                        value, abs=2e-3
                    )

    def figure(self, photo, *thresholds):
        """As the pages print it."""
        if (counted := photo.counted(photo.shown_at(*thresholds))) == "failed":
            return None
        share = round(100 * 400 * len(counted[1]) / ORGANS[counted[0]][1], 3)
        return f"{share:.1f}%" if self.info.assay == "lesions" else str(len(counted[1]))

    @invariant()
    def each_photo_has_its_figure_on_every_page(self):
        kept = [photo for photo in self.photos.values() if not photo.aside]
        text = self.client.get("/photos").text
        cards = re.findall(r'data-id="(\w+)".*?</span>(.*?)</h2>', text, re.DOTALL)
        assert {id: next(iter(re.findall("<b>(.*)</b>", card)), None) for id, card in cards} == {
            photo.id: self.figure(photo, self.chosen, THRESHOLDS[0]) for photo in kept
        }
        tags = re.findall(">(Accepted|Corrected|Begun)</em>", text)
        assert tags == [photo.review.tag for photo in reversed(kept) if photo.review]
        on_bench = re.findall('<p id="count">(.*)</p>', self.client.get("/").text)
        assert on_bench == [f for photo in kept[-1:] if (f := self.figure(photo, THRESHOLDS[0]))]
        exported = {
            (r["source"], r["options"]["confidence"]): r["counts"] and sum(r["counts"].values())
            for r in self.records()
            if r["current"]
        }
        assert exported == {
            (photo.path, t): None if photo.counted(t) == "failed" else len(photo.counted(t)[1])
            for photo in self.photos.values()
            for t in photo.scales
        }

    @rule(number=ANY_PHOTO)
    def look_at_the_review(self, number):
        photo = some(self, number)
        text = self.client.get(f"/review/{photo.id}").text
        shown = json.loads(html.unescape(re.search("data-start='(.*?)'>", text)[1]))
        organ, places = self.drawn_on(photo)
        assert shown["drawn"]["marks"] == [
            mark | {"confidence": 1}
            for mark in drawing(organ, places, self.info.classes[0])["marks"]
        ]
        if organ and (photo.review or self.start_of(photo)):
            assert sum(shown["counts"].values()) == len(places & ORGANS[organ][2])

    @invariant()
    def each_photo_has_the_scale_of_its_last_scan(self):
        options = [(r["source"], r["options"]) for r in self.records() if r["current"]]
        assert {(path, own["confidence"]): own.get("mm_per_px") for path, own in options} == {
            (photo.path, threshold): scale
            for photo in self.photos.values()
            for threshold, scale in photo.scales.items()
        }

    @invariant()
    def what_is_cached_equals_what_is_rebuilt(self):
        with self.store.database.writing() as connection:
            query = tables.captures.select().order_by(tables.captures.c.id)
            cached = connection.execute(query).all()
            rows.summarise(connection, [row.id for row in cached])
            assert connection.execute(query).all() == cached
            photos = rows.load_by_id(connection, [row.id for row in cached])
        for photo in photos:
            for scan in photo.distinct_scans():
                standing = photo.with_scan(scan)
                rebuilt = figures_json(current(self.store, standing).result)
                assert rows.FIGURES.validate_json(rebuilt) == standing.figures


@pytest.mark.usefixtures("either_database")
def test_every_figure_follows_the_rules_after_any_steps():
    run_state_machine_as_test(
        Bench,
        settings=settings(
            max_examples=8 * int(os.environ.get("FUZZ", 1)),
            stateful_step_count=25,
            suppress_health_check=list(HealthCheck),
        ),
    )
