"""Stores filled with made-up results, for what comes after a scan."""

import itertools

from pockmark.schema.names import Naming
from pockmark.schema.options import Options
from pockmark.store.capture import new_capture
from pockmark.store.store import Store
from pockmark.store.stored_result import uncounted

_SERIAL = itertools.count()


def model_info(name="lab-model", assay="holes", notice=None):
    classes = {
        "holes": ["fecal", "no_fecal"],
        "lesions": ["lesion"],
        "canopy": ["healthy", "severe"],
    }
    digest = name.encode().hex().ljust(64, "0")
    info = {"name": name, "digest": digest, "assay": assay, "confidence": 0.4, "notice": notice}
    return info | {"classes": classes.get(assay, ["1", "3", "5"])}


def made_up(count, model=None, *, area_px=1000, size_wh=(600, 400), **figures):
    """`count` marks, or a status. Every third mark is of the first class."""
    model = model or model_info()
    if isinstance(count, str):
        return uncounted(model, count, None, size_wh)
    names = [model["classes"][-(n % 3 > 0)] for n in range(count)]
    counts = {name: names.count(name) for name in model["classes"]}
    outline = [[9, 9], [590, 9], [590, 390], [300, 380], [9, 390]]
    organ = {"xyxy": [9, 9, 590, 390], "area_px": area_px, "counts": counts, "outline": outline}
    corners = [(20 + 40 * (n % 14), 20 + 40 * (n // 14)) for n in range(count)]
    marks = [
        {"xyxy": [x, y, x + 30, y + 30], "class": name, "confidence": 0.9, "organ": 0}
        for name, (x, y) in zip(names, corners, strict=True)
    ]
    organs = [organ | {"severity_pct": None, "level": None, "cut_off": False}]
    return (
        uncounted(model, "ok", None, size_wh)
        | {"counts": counts, "marks": marks, "organs": organs}
        | figures
    )


def put(folder, results, *, photo=None, **options):
    """Commits each path's result, and returns the captures' ids."""
    ids = []
    with Store(folder, create=True) as store:
        for path, result in results.items():
            data = photo or b"photo %d" % next(_SERIAL)
            capture = new_capture(
                data, source="test", path=path, taken_at=1.8e9, options=Options(**options)
            )
            result = result if isinstance(result, dict) else made_up(result)
            store.commit(capture, Naming().name_of(path, []), data, result | {"source": path})
            ids.append(capture.id)
    return ids


def root_of(name, *counts, model=None):
    return {
        f"{name} {s}.jpg": made_up(count, model) for s, count in zip("ABCD", counts, strict=False)
    }
