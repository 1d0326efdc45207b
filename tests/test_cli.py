import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from pockmark.inputs.files import find_photos
from stores import put, review, root_of
from support import (
    LEAF,
    POCKMARK,
    WEEVIL,
    assert_one_line,
    call,
    edited_bundle,
    empty_photo,
    free_port,
    json_lines,
    leaf_photo,
    root_photo,
    root_scene,
    run,
    saved,
)


@pytest.fixture
def photos(tmp_path):
    files = {
        "rep1/NASPOT A.jpg": root_photo(1),
        "rep1/NASPOT A.png": saved(root_scene(1).rgb, "PNG", compress_level=0),
        "rep2/NASPOT A.JPG": saved(root_scene(2).rgb, orientation=6),
        "=1+1 [red]é.jpg": empty_photo(),
        "cut.jpg": root_photo(1)[:30_000],
        "._NASPOT A.jpg": b"what macOS leaves",
        "notes.txt": b"no photo",
    }
    for name, content in files.items():
        (tmp_path / "photos" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "photos" / name).write_bytes(content)
    return tmp_path / "photos"


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_jsonl_the_api_and_the_out_folder_agree(photos, tmp_path, weevil):
    out = tmp_path / "out"
    done = run("scan", photos, "--model", WEEVIL, "--jsonl", "--out", out)
    results = json_lines(done.stdout)
    assert done.returncode == 1
    assert (
        results == list(weevil.scan_all(photos)) == json_lines((out / "results.jsonl").read_text())
    )
    assert {result["source"]: result["status"] for result in results} == {
        "=1+1 [red]é.jpg": "no_organ",
        "cut.jpg": "error",
        "rep1/NASPOT A.jpg": "ok",
        "rep1/NASPOT A.png": "ok",
        "rep2/NASPOT A.JPG": "ok",
    }
    table = rows(out / "results.csv")
    assert table[0]["source"] == "'=1+1 [red]é.jpg"
    assert [row["total"] for row in table] == ["", "", *(str(len(r["marks"])) for r in results[2:])]
    assert len(rows(out / "marks.csv")) == sum(len(result["marks"]) for result in results)
    for sheet in ("results", "organs", "marks"):
        assert all("rendered" in row["notice"] for row in rows(out / f"{sheet}.csv"))
    assert sorted(path.relative_to(out).as_posix() for path in out.rglob("*.jpg")) == [
        "=1+1 [red]é.marks.jpg",
        "rep1/NASPOT A.jpg.marks.jpg",
        "rep1/NASPOT A.png.marks.jpg",
        "rep2/NASPOT A.marks.jpg",
    ]
    drawn, plain = np.array(Image.open(out / "rep2/NASPOT A.marks.jpg")), root_scene(2).rgb
    changed = abs(drawn.astype(int) - plain).max(axis=2) > 40
    assert changed.mean() < 0.1
    for mark in results[-1]["marks"]:
        x0, y0, x1, _ = map(round, mark["xyxy"])
        assert changed[y0 - 2 : y0 + 2, x0:x1].any()


def test_writing_beside_the_photos_neither_harms_nor_doubles_them(photos):
    before = {file.path: file.path.read_bytes() for file in find_photos([photos])}
    run("scan", photos, "--model", WEEVIL, "--out", photos)
    assert list(photos.rglob("*.marks.jpg"))
    assert {file.path: file.path.read_bytes() for file in find_photos([photos])} == before


def test_the_table(photos, weevil):
    done = run("scan", photos, "--model", WEEVIL)
    header, empty, cut, first, *_, notice = done.stdout.splitlines()
    assert header.split() == ["photo", "status", "organs", "fecal", "no_fecal", "total"]
    assert empty.split("  ")[0] == "=1+1 [red]é.jpg"
    assert "no_organ" in empty
    assert "cut off" in cut
    assert first.split()[-1] == str(len(weevil.scan(root_photo(1))["marks"]))
    assert "rendered" in notice


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_any_file_name_stays_text(tmp_path):
    (tmp_path / os.fsdecode(b"\x1b[2Jcaf\xe9\n.jpg")).write_bytes(leaf_photo())
    done = run("scan", tmp_path, "--model", LEAF, "--out", tmp_path / "out")
    assert done.returncode == 0
    assert "\x1b" not in done.stdout
    assert len(done.stdout.splitlines()) == 2
    assert rows(tmp_path / "out/results.csv")[0]["lesion"] == "6"


def test_sources_stay_apart_and_no_photo_is_found_twice(photos):
    found = find_photos([photos / "rep2", photos / "rep1", photos / "rep1/NASPOT A.jpg"])
    assert [file.source for file in found] == [
        "rep2/NASPOT A.JPG",
        "rep1/NASPOT A.jpg",
        "rep1/NASPOT A.png",
    ]
    (photos / "rep1/loop").symlink_to(photos)
    assert len(find_photos([photos])) == 5


def test_wrong_calls_get_one_line(photos, tmp_path):
    (tmp_path / "nothing").mkdir()
    for arguments, words in [
        ([photos, "--model", "maize"], "unknown model 'maize'"),
        ([photos, "--model", photos], "not a bundle"),
        ([tmp_path / "absent", "--model", LEAF], "no such file"),
        ([tmp_path / "nothing", "--model", LEAF], "no JPEG"),
        ([photos, "--model", LEAF, "--confidence", "50"], "confidence"),
        ([photos, "--model", LEAF, "--out", photos / "cut.jpg"], "is a file"),
        ([photos, "--model", LEAF, "--server", f"127.0.0.1:{free_port()}"], "no Triton server"),
        ([photos, "--model", LEAF, "--server", "http://127.0.0.1"], "HOST:PORT"),
    ]:
        assert_one_line(call("scan", *arguments), words)
    assert run("scan", photos).returncode == 2


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda b: (b / "detector.onnx").write_bytes(b"cut"), "checksum"),
        (lambda b: (b / "segmenter.onnx").unlink(), "segmenter.onnx"),
        (lambda b: (b / "manifest.json").write_text("{"), "not JSON"),
        (lambda b: (b / "manifest.json").write_text("[]"), "damaged bundle"),
        (lambda b: edit(b, overlap_px=300), "overlap_px"),
        (lambda b: edit(b, name="../up"), "name"),
        (lambda b: edit(b, format_version=3), "upgrade pockmark"),
        (lambda b: edit(b, assay="lesions"), "outlines"),
        (lambda b: edit(b, classes=["fecal"]), "classes"),
    ],
)
def test_a_damaged_bundle_gets_one_line(photos, tmp_path, damage, words):
    bundle = edited_bundle(tmp_path / "mine", lambda manifest: None)
    damage(bundle)
    assert_one_line(call("scan", photos, "--model", bundle), words)


def edit(bundle, **fields):
    path = bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *POCKMARK[1:], *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_nothing_slow():
    modules = imported_by("--help")
    assert "cyclopts" in modules
    assert not modules & {"numpy", "pydantic"}


def test_each_command_s_help_needs_no_slow_library_or_extra():
    code = (
        "import sys; from pockmark.cli import app, main\n"
        "assert not any(main([name, '--help']) for name in app if name[0] != '-')\n"
        "assert not sys.modules.keys() & {'numpy', 'sqlalchemy', 'fastapi', 'cryptography'}"
    )
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said.count("Usage: pockmark") == 22


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "give a command"),
        ("scna", "no command 'scna'"),
        ("scan photos", "--model"),
        ("scan photos --model leaf-spot --fast", "--fast"),
        ("export s --format cvs", "xlsx"),
        ("export s --format CSV", "not a store"),
        ("map s --buffer 200", "--buffer: Input should be less than or equal to 100"),
        ("map s --corners -1,2 --rows 1", "go together"),
        ("map s --shift 2 -1 --pitch -80 --out -", "not a store"),
        ("render r --count 0", "--count"),
        ("web s --port 70000", "--port"),
        ("site", "give an action"),
    ],
)
def test_a_call_is_read_or_refused_in_one_line(words, said):
    assert_one_line(call(*words.split()), said)


def test_a_scan_needs_no_torch_and_loads_no_telemetry(photos):
    modules = imported_by("scan", photos / "rep2", "--model", WEEVIL)
    assert "openvino" in modules
    assert not modules & {"torch", "ultralytics", "openvino_telemetry.main", "grpc"}


def test_render_writes_its_truth_and_never_overwrites(tmp_path):
    assert call("render", tmp_path / "a", "--count", 1, "--megapixels", 0.5).returncode == 0
    call("render", tmp_path / "b", "--count", 1, "--megapixels", 1)
    truth = rows(tmp_path / "a/truth.csv")
    assert [row["section"] for row in truth][:3] == ["A", "B", "C"]
    assert truth == rows(tmp_path / "b/truth.csv")
    assert all((tmp_path / "a" / row["source"]).exists() for row in truth)
    assert_one_line(call("render", tmp_path / "a"), "not an empty folder")


def test_the_first_use_of_a_network_by_two_threads_does_not_hang():
    """OpenVINO's bindings can deadlock then. Threads that switch this often bring it out."""
    code = (
        "import sys, numpy; sys.setswitchinterval(1e-6)\n"
        "from pockmark.inputs.bundle import load_bundle\n"
        "from pockmark.runtimes.openvino_runtime import load_network\n"
        "network = load_network(load_bundle('weevil-synthetic'), 'detector')\n"
        "print(len(network(numpy.zeros((4, 384, 384, 3), 'uint8'))['detections']))"
    )
    for _ in range(8):
        assert subprocess.check_output([sys.executable, "-c", code], timeout=60) == b"4\n"


def test_doctor():
    done = call("doctor")
    assert done.returncode == 0
    assert all(f"ok     {name}" in done.stdout for name in ("cpu", LEAF, WEEVIL))
    absent = call("doctor", "--server", f"127.0.0.1:{free_port()}")
    assert absent.returncode == 1
    assert "no Triton server" in absent.stdout


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for capture_id in put(store, root_of("p1", 40, 40, 40)):
        review(store, capture_id)
    return store


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl", "breedbase", "brapi", "coco"])
def test_a_full_disk_under_standard_output_is_one_line(reviewed, format):
    with open("/dev/full", "wb") as full:
        command = [*POCKMARK, "export", reviewed, "--format", format]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "pockmark: cannot go on: No space left on device\n",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    "words",
    [*(f"export --format {own}" for own in ("csv", "xlsx", "fieldbook", "coco", "yolo")), "rank"],
)
def test_a_disk_that_fills_is_one_line_and_leaves_no_part_of_a_file(reviewed, tmp_path, words):
    code = (
        "import resource, sys; from pathlib import Path; from pockmark.cli import main\n"
        "from pockmark.store.store import Store; import matplotlib.font_manager\n"
        "with Store(Path(sys.argv[-1])):  # which makes the database's log while there is room\n"
        "    resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40)); sys.exit(main())"
    )
    command = [sys.executable, "-c", code, *words.split(), "--out", tmp_path / "out", reviewed]
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, line.endswith("File too large")) == (1, True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".jpg"]
