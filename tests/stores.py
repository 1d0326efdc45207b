"""Stores filled with made-up results, for what comes after a scan."""

import itertools
from contextlib import contextmanager
from functools import cache

import numpy as np

from pockmark.assays import unmeasured
from pockmark.schema.names import Naming
from pockmark.schema.options import Options
from pockmark.schema.result import ModelInfo, Result
from pockmark.store.capture import new_capture
from pockmark.store.photos import photo_by_id
from pockmark.store.results import current, list_results
from pockmark.store.reviews import Correction, save_review
from pockmark.store.store import Store
from pockmark.trial.setup import Setup
from support import need, saved

_SERIAL = itertools.count()


def model_info(name="lab-model", assay="holes", notice=None):
    classes = {
        "holes": ["fecal", "no_fecal"],
        "lesions": ["lesion"],
        "canopy": ["healthy", "severe"],
    }
    digest = name.encode().hex().ljust(64, "0")
    info = {"name": name, "digest": digest, "assay": assay, "confidence": 0.4, "notice": notice}
    return ModelInfo(classes=classes.get(assay, ["1", "3", "5"]), **info)


def made_up(count, model=None, *, area_px=1000, size_wh=(600, 400), **figures):
    """`count` marks, or a status. Every third mark is of the first class."""
    model = model or model_info()
    if isinstance(count, str):
        return unmeasured(model, count, None, size_wh)
    names = [model.classes[-(n % 3 > 0)] for n in range(count)]
    counts = {name: names.count(name) for name in model.classes}
    outline = [[9, 9], [590, 9], [590, 390], [300, 380], [9, 390]]
    organ = {"xyxy": [9, 9, 590, 390], "area_px": area_px, "counts": counts, "outline": outline}
    corners = [(20 + 40 * (n % 14), 20 + 40 * (n // 14)) for n in range(count)]
    marks = [
        {"xyxy": [x, y, x + 30, y + 30], "class": name, "confidence": 0.9, "organ": 0}
        for name, (x, y) in zip(names, corners, strict=True)
    ]
    organs = [organ | {"severity_pct": None, "level": None, "cut_off": False}]
    found = {"counts": counts, "marks": marks, "organs": organs}
    return Result(**unmeasured(model, "ok", None, size_wh).as_dict() | found | figures)


def results_in(store):
    return [listed.as_dict() for listed in list_results(store)]


def put(folder, results, *, photo=None, **options):
    """Commits each path's result, and returns the captures' ids."""
    ids = []
    with Store(folder, create=True) as store:
        for path, result in results.items():
            data = photo or b"photo %d" % next(_SERIAL)
            capture = new_capture(
                data, source="test", path=path, taken_at=1.8e9, options=Options(**options)
            )
            result = result if isinstance(result, Result) else made_up(result)
            store.commit(capture, Naming().name_of(path, []), data, result.but(source=path))
            ids.append(capture.id)
    return ids


class FakeEngine:
    """A model whose result is a function of the photos' bytes and the threshold."""

    concurrency = 1

    def __init__(self, info, scan):
        self.info, self._scan, self.calls = info, scan, []

    def __call__(self, views, options):
        self.calls.append(views)
        return self._scan(views, options.confidence or self.info.confidence)

    def describe(self):
        return self.info


@cache
def blank_photo(label=b""):
    """A real JPEG of 600 x 400, which ends in its label."""
    return saved(np.full((400, 600, 3), 128, np.uint8)) + label


@contextmanager
def pages(folder, engine=None, **choices):
    """A client of the pages, in this process."""
    need("fastapi", "scipy")
    from fastapi.testclient import TestClient

    from pockmark.web.app import make_app
    from pockmark.web.context import AppContext

    with Store(folder, create=True) as store:
        app = make_app(AppContext(store, Setup.load(store, **choices), engine), None)
        with TestClient(app, base_url="http://localhost", headers={"x-pockmark": "1"}) as client:
            yield client


def send_review(client, capture_id, edit=lambda drawn: {}, *, accepted=False):
    """Does as the Review page does. `edit` gives the parts of the drawing to change."""
    address = f"/api/photos/{capture_id}/correction"
    shown = client.get(address).json()
    state = {"based_on": shown["revision"], "accepted": accepted}
    return client.put(address, json=shown["drawn"] | edit(shown["drawn"]) | state)


def root_of(name, *counts, model=None):
    return {
        f"{name} {s}.jpg": made_up(count, model) for s, count in zip("ABCD", counts, strict=False)
    }


def review(folder, capture_id, *, accepted=True, **changes):
    """Saves what Review would show of a photo, with these parts of the drawing changed."""
    with Store(folder) as store:
        now = current(store, photo_by_id(store, capture_id).preferring())
        state = {"based_on": now.standing.photo.revision, "scan": now.began_from}
        correction = Correction(accepted=accepted, **now.drawn.model_dump() | state | changes)
        model = now.scanned.model if now.scanned else model_info()
        save_review(store, capture_id, correction, model, (600, 400))
