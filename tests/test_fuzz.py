"""Whatever is typed, saved or sent gives a result or a message. `FUZZ=50 pytest` tries harder."""

import contextlib
import json
import os
import shutil
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pockmark import Scanner
from pockmark.assays.sections import SectionPlan
from pockmark.errors import PockmarkError
from pockmark.ingest.config import load_config
from pockmark.inputs.bundle import SHIPPED, load_bundle
from pockmark.schema.names import Name, Naming, label_text, name_key
from pockmark.schema.options import Options
from pockmark.store.capture import new_capture
from pockmark.store.store import Store
from pockmark.store.upload import Upload
from pockmark.trial.export import write_workbook
from pockmark.trial.sample_sheet import SampleSheet
from pockmark.trial.setup import Setup
from stores import made_up, put, root_of
from support import LEAF, ROOT, leaf_photo, need, saved

harder = settings(max_examples=100 * int(os.environ.get("FUZZ", 1)))
ODD = [
    "",
    " ",
    "\0",
    "../..",
    "-1",
    "1e999",
    "nan",
    "9" * 5000,
    "²",
    "%",
    "=1+1",
    "\ud800",
    "[",
    "a" * 300,
]
TEXT = st.sampled_from(ODD) | st.text(max_size=12)
VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, -1, 1e-9, 1e308, 2**70]) | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def spoiled(draw, value):
    """The same JSON, but for one value somewhere in it."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 7)) == 7:
        return draw(VALUES)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = draw(spoiled(value[key]))
    return copy


@st.composite
def cut_up(draw, content):
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        piece = draw(
            st.binary(max_size=4)
            | st.sampled_from([b'"', b"\n", b";", b",", b": ", b"&a ", b"*a", b"{"])
        )
        content = content[:start] + piece + content[start + draw(st.integers(0, 9)) :]
    return content


@harder
@given(
    st.lists(TEXT, min_size=1, max_size=3),
    st.lists(TEXT | TEXT.map("pm/a/1/{}/".format), max_size=2),
)
def test_names(parts, codes):
    path = new_capture(None, source="a", path="/".join(parts) + ".jpg", taken_at=0).path
    name = Naming().name_of(path, [code.encode(errors="replace").decode() for code in codes])
    assert name_key(name.sample or "") == name_key(f" {name.sample or ''} ")
    if name.sample:
        assert Naming().name_of(None, [label_text(name)]) == name


@harder
@given(cut_up(b"Trial 7\nplot;genotype;rep;sections\np1;G1;1;3\np2;G2;R2;ABCD\n"), TEXT)
def test_sheets(content, sections):
    with contextlib.suppress(PockmarkError):
        assert all(
            plot.plot for plots in SampleSheet(content, "s.csv").trials.values() for plot in plots
        )
    with contextlib.suppress(PockmarkError):
        assert SectionPlan.parse(sections).required or sections.strip().lower() in ("any", "none")


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    with (path := tmp_path_factory.mktemp("book") / "s.xlsx").open("wb") as file:
        write_workbook(file, [["plot", "genotype"], ["p1", "G1"]])
    return path.read_bytes()


@harder
@given(data=st.data())
def test_workbooks(workbook, data):
    with contextlib.suppress(PockmarkError):
        assert SampleSheet(data.draw(cut_up(workbook)), "s.xlsx").trials


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return shutil.copytree(SHIPPED / "canopy-synthetic", tmp_path_factory.mktemp("fuzz") / "own")


@harder
@given(manifest=spoiled(json.loads((SHIPPED / "canopy-synthetic/manifest.json").read_text())))
def test_manifests(bundle, manifest):
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    with contextlib.suppress(PockmarkError):
        assert json.dumps(load_bundle(bundle).info.as_dict(), ensure_ascii=False).encode()


@harder
@given(
    content=st.sampled_from(sorted(ROOT.glob("ingest/*.yaml"))).flatmap(
        lambda p: cut_up(p.read_bytes())
    )
)
def test_settings(bundle, content):
    (bundle / "rig.yaml").write_bytes(content)
    with contextlib.suppress(PockmarkError):
        assert load_config(bundle / "rig.yaml").sources


@harder
@given(
    spoiled(
        {"mm_per_px": 0.1, "region": [0, 0, 900, 900], "outlines": [[[0, 0], [2000, 0], [0, 900]]]}
    )
)
def test_a_request_s_options(leaf, values):
    with contextlib.suppress(PockmarkError):
        result = leaf.engine(leaf_photo(), Options.parse(json.dumps(values).encode()))
        assert (result.counts is None) == (result.status != "ok")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """The pages and the rigs' door, on one store with roots and a flight. An exception fails."""
    need("fastapi", "scipy")
    from fastapi.testclient import TestClient

    from pockmark.web.app import make_app
    from pockmark.web.context import AppContext
    from pockmark.web.receiving import make_receiver

    folder = shutil.copytree(ROOT / "tests/formats/3/store", tmp_path_factory.mktemp("api") / "s")
    ids = put(folder, root_of("p1", 1, 2, 3), photo=saved(np.zeros((400, 600, 3), np.uint8)))
    options = {
        "base_url": "http://localhost",
        "headers": {"x-pockmark": "1", "x-pockmark-client": "a"}
        | {"content-type": "application/json"},
    }
    with Store(folder) as store:
        app = make_app(AppContext(store, Setup.load(store), Scanner(LEAF).engine), None)
        yield TestClient(app, **options), TestClient(make_receiver(store, None), **options), ids


BODIES = [
    {"based_on": 0, "accepted": True, "scan": None, "score": 3}
    | {"organs": [{"outline": [[1, 1], [99, 1], [9, 99]], "gaps": [[[9, 9], [19, 9], [9, 19]]]}]}
    | {"marks": [{"name": "fecal", "outline": [[1, 1], [9, 1], [9, 9]], "confidence": 1}]},
    {"turn": [1, 0], "shift": [0.1, 0.1], "buffer_m": 0.1},
    {"sections": "A,B", "mm_per_px": 0.1},
    {"sample": "p2", "section": "A", "trial": "t", "replication": "1"},
]


@settings(max_examples=400 * int(os.environ.get("FUZZ", 1)))
@given(data=st.data())
def test_the_web_api(api, data):
    client, _, ids = api
    described = client.app.openapi()["paths"]
    path, method = data.draw(st.sampled_from([(p, m) for p, own in described.items() for m in own]))
    usual = {
        "capture_id": ids[0],
        "flight": "example",
        "layer": "plots",
        "file": "a.csv",
        "side_px": "99",
    }
    usual |= {"format": data.draw(st.sampled_from(["csv", "xlsx", "brapi", "coco", "plot"]))}
    query = []
    for parameter in described[path][method].get("parameters", []):
        name, is_odd = parameter["name"], data.draw(st.integers(0, 3)) == 3
        if is_odd or parameter["required"]:
            text = quote(data.draw(TEXT) if is_odd else usual.get(name, "0"), "", errors="replace")
            path = path.replace(f"{{{name}}}", text)
            query += [f"{name}={text}"] * (parameter["in"] == "query")
    bodies = st.sampled_from(BODIES).flatmap(spoiled).map(json.dumps) | st.binary(max_size=9)
    content = None if method == "get" else data.draw(bodies)
    reply = client.request(method, f"{path}?{'&'.join(query)}", content=content)
    assert reply.status_code < 500, reply.text


@harder
@given(data=st.data())
def test_what_a_rig_sends_is_refused_or_can_be_shown(api, data):
    pages, door, _ = api
    path = f"p{data.draw(st.uuids())} A.jpg"
    capture = new_capture(leaf_photo(), source="a", path=path, taken_at=1.8e9)
    upload = Upload(capture=capture, name=Name(sample=path[:9]), result=made_up(2))
    line = json.dumps(data.draw(spoiled(json.loads(upload.line()))))
    reply = door.put("/rig/captures", content=f"{line}\n".encode() + leaf_photo())
    assert reply.status_code in (200, 201, 400), reply.text
    if reply.status_code == 201:
        newest = pages.get("/photos").text.partition('href="/review/')[2][:32]
        for page in ("/", f"/review/{newest}", "/download/jsonl"):
            assert pages.get(page).status_code < 500
    assert (
        door.put("/rig/metrics", content=data.draw(cut_up(b'pockmark_a{b="c"} 1\n'))).status_code
        < 500
    )
    assert door.get("/metrics").status_code == 200
