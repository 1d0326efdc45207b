"""Plots as GIS programs save them."""

import io
import json
import zipfile

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from pockmark.errors import UsageError

shapefile = pytest.importorskip("shapefile")

from pockmark.drone.boundaries import grid_between, read_boundaries  # noqa: E402

FLOWN = np.array([[32.615, 0.525], [32.6152, 0.5252]])
RINGS = {
    name: np.array([[0, 0], [0, 2], [1, 2], [1, 0], [0, 0]]) * 1e-5 + FLOWN[0] + [at * 1e-5, 0]
    for at, name in enumerate(["7", "Café"])
}
UTM = "EPSG:32636"


def in_utm(ring):
    return np.transpose(pyproj.Transformer.from_crs(4326, UTM, always_xy=True).transform(*ring.T))


def geojson(change=lambda ring: ring, key="Plot ID", rings=RINGS, **members):
    features = [
        {
            "type": "Feature",
            "properties": {key: 7.0 if name == "7" else name},
            "geometry": {"type": "Polygon", "coordinates": [change(ring).tolist()]},
        }
        for name, ring in rings.items()
    ]
    post = {
        "type": "Feature",
        "properties": None,
        "geometry": {"type": "Point", "coordinates": [1, 1]},
    }
    return json.dumps(
        {"type": "FeatureCollection", "features": [*features, post], **members}
    ).encode()


def kml():
    marks = "".join(
        f"<Placemark><name> {name} </name><Polygon><outerBoundaryIs><LinearRing><coordinates>\n"
        + " ".join(f"{x}, {y},0" for x, y in ring)
        + "\n</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark>"
        for name, ring in RINGS.items()
    )
    head = '<?xml version="1.0" encoding="UTF-8"?><kml xmlns="http://www.opengis.net/kml/2.2">'
    return f"{head}<Document><Folder>{marks}</Folder></Document></kml>".encode()


def shapes():
    parts = {suffix: io.BytesIO() for suffix in ("shp", "shx", "dbf")}
    with shapefile.Writer(**parts, encoding="cp1252") as writer:
        writer.field("PLOT", "C")
        for name, ring in RINGS.items():
            writer.poly([in_utm(ring).tolist()])
            writer.record(name)
    files = {f"p.{suffix.upper()}": part.getvalue() for suffix, part in parts.items()}
    return files | {"p.prj": pyproj.CRS(UTM).to_wkt("WKT1_ESRI").encode(), "p.cpg": b"1252"}


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"folder/{name}", content)
    return file.getvalue()


NAMED_UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32636"}}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"p.geojson": geojson()}, {}),
        ({"p.json": b"\xef\xbb\xbf" + geojson(key="row")}, {"id_column": "ROW"}),
        ({"p.geojson": geojson(in_utm, crs=NAMED_UTM)}, {}),
        ({"p.geojson": geojson(in_utm)}, {"crs": UTM}),
        ({"p.kml": kml()}, {}),
        ({"p.kmz": zipped({"doc.kml": kml()})}, {}),
        (shapes(), {}),
        ({"p.zip": zipped(shapes() | {"._p.shp": b"resource fork"})}, {}),
    ],
)
def test_every_format_gives_the_same_plots(files, options):
    plots = read_boundaries(files, FLOWN, **options)
    assert list(plots) == list(RINGS)
    for name, ring in RINGS.items():
        assert shapely.hausdorff_distance(plots[name], shapely.Polygon(ring)) < 1e-9


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (geojson(lambda ring: ring[:, ::-1]), "axes swapped.*latitude and longitude"),
        (geojson(lambda ring: in_utm(ring)[:, ::-1], crs=NAMED_UTM), "axes swapped.*northing"),
        (geojson(lambda ring: ring + 0.1), r"lies 15\.\d km from the flight"),
        (geojson(in_utm), "not degrees.*--crs"),
        (geojson(crs={"properties": {"name": "EPSG:1"}}), "is not known"),
        (geojson(lambda ring: ring[[0, 2, 1, 3, 0]]), "plot '7' crosses itself"),
        (geojson(key="row"), "--id-column, from row"),
        (geojson(rings={"p1": RINGS["7"], "P01": RINGS["Café"]}), "two plots"),
        (geojson(rings={}), "has 0 polygons"),
        (geojson()[:-9], "cannot be read"),
        (b"[" * 100_000, "cannot be read"),
        (zipped({"p.shp": shapes()["p.SHP"]}), "lacks its .dbf"),
        (zipped({"a.kml": kml(), "b.kml": kml()}), "2 layers"),
        (zipped({"p.kml": bytes(50_000_001)}), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_boundaries_name_their_cause(content, words):
    with pytest.raises(UsageError, match=words):
        read_boundaries({"p": content}, FLOWN)


@given(st.sampled_from([{"p": geojson()}, {"p": kml()}, shapes()]), st.data())
def test_damaged_boundaries_give_plots_or_a_message(files, data):
    name = data.draw(st.sampled_from(list(files)))
    content = bytearray(files[name])
    for at in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=4)):
        content[at] = data.draw(st.sampled_from(b'0[]{}",<>e-\0\xff'))
    try:
        assert all(p.area for p in read_boundaries(files | {name: bytes(content)}, FLOWN).values())
    except UsageError as error:
        assert str(error).startswith("p")


def test_a_grid_is_numbered_from_its_first_corner():
    corners = "0.525,32.615 0.525,32.6153; (0.5252, 32.6153) 0.5252,32.615"
    for serpentine, fourth in ((False, 32.61505), (True, 32.61525)):
        plots = grid_between(corners, 2, 3, FLOWN, serpentine=serpentine, crs=None)
        assert plots["2"].centroid.coords[0] == pytest.approx((32.61515, 0.52505), abs=1e-9)
        assert plots["4"].centroid.coords[0] == pytest.approx((fourth, 0.52515), abs=1e-9)
    for wrong, words in (
        ("0.525,32.615 0.5252,32.6153 0.525,32.6153 0.5252,32.615", "cross over"),
        ("32.615,0.525 32.6153,0.525 32.6153,0.5252 32.615,0.5252", "swapped"),
        ("0.525S,32.615", "four pairs"),
    ):
        with pytest.raises(UsageError, match=words):
            grid_between(wrong, 2, 3, FLOWN, serpentine=False, crs=None)
