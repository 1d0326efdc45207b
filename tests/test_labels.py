import itertools
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import label_files as files
from label_files import SIZE_WH, WRITERS, put, sample_labels, square, write_photos
from pockmark import UsageError
from pockmark.labels.split import split_by_sample
from support import WEEVIL, assert_one_line, call, labels_in, need, succeed

LABELS = sample_labels()


def make(folder, format, labels=LABELS, orientation=1, **options):
    write_photos(folder / "images", labels, orientation)
    WRITERS[format](folder, labels, **options)
    return folder


def as_read(labels):
    return {
        photo.path.name: [
            (labels.classes[class_id], box)
            for class_id, box in zip(photo.mark_classes, photo.xyxy.round(2).tolist(), strict=True)
        ]
        for photo in labels.photos
    }


def as_written(labels=LABELS):
    return {
        name: [(kind, files.bounds(points)) for kind, points in shapes if kind != "root"]
        for name, shapes in labels.items()
    }


def left_out(labels):
    return {problem.file: problem.problem for problem in labels.problems if problem.left_out}


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("format", WRITERS)
def test_every_format_gives_the_same_set(tmp_path, format, orientation):
    labels = labels_in(make(tmp_path / "a", format, orientation=orientation))
    assert (labels.formats, labels.classes) == ([format], ["fecal", "no_fecal"])
    assert (as_read(labels), left_out(labels)) == (as_written(), {})
    other = labels_in(make(tmp_path / "b", "coco", orientation=orientation))
    splits = [vars(split_by_sample(of.photos)).values() for of in (labels, other)]
    ours, theirs = ([[photo.name for photo in part] for part in split] for split in splits)
    assert ours == theirs


@pytest.mark.parametrize("format", ["yolo", "coco", "labelme", "label-studio", "cvat", "masks"])
def test_an_organ_is_no_mark(tmp_path, format):
    labels = labels_in(make(tmp_path, format, sample_labels(organs=True), 6))
    assert as_read(labels) == as_written()
    assert [photo.organs[0].xyxy.round().tolist() for photo in labels.photos] == [
        [20, 20, 380, 280]
    ] * 4


def test_points_and_outlines_may_come_from_two_programs(tmp_path):
    files.labelme(make(tmp_path, "points"), {name: [("Section", files.ROOT)] for name in LABELS})
    labels = labels_in(tmp_path)
    assert as_read(labels) == as_written()
    assert all(photo.organs for photo in labels.photos)


def test_labels_that_ignored_exif_are_turned_with_the_photo(tmp_path):
    stored = {
        name: [(kind, [[y, SIZE_WH[0] - x] for x, y in points]) for kind, points in shapes]
        for name, shapes in LABELS.items()
    }
    assert (
        as_read(labels_in(make(tmp_path, "voc", stored, 6, size_wh=SIZE_WH[::-1]))) == as_written()
    )


def test_labels_of_a_reduced_copy_are_scaled_and_of_another_shape_refused(tmp_path):
    half = {n: [(k, np.divide(p, 2).tolist()) for k, p in shapes] for n, shapes in LABELS.items()}
    assert (
        as_read(labels_in(make(tmp_path / "a", "coco", half, size_wh=(200, 150)))) == as_written()
    )
    assert labels_in(make(tmp_path / "b", "coco", size_wh=(400, 400))).photos == []


def test_yolo_classes_with_and_without_names(tmp_path):
    assert labels_in(make(tmp_path / "a", "yolo", names="classes.txt")).classes == [
        "fecal",
        "no_fecal",
    ]
    bare = make(tmp_path / "b", "yolo", names=None)
    assert labels_in(bare).classes == ["0", "1"]
    assert as_read(labels_in(bare, classes=["fecal", "no_fecal"])) == as_written()


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(",", ";").replace(".0", ",0").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: ("Holes, bench 2 (é)\n\n" + text.replace("\n", "\n,,,\n")).encode("cp1252"),
        lambda text: text.upper().replace("NO_FECAL", " No fecal").encode(),
    ],
)
def test_a_sheet_of_points_as_people_save_it(tmp_path, respell):
    sheet = make(tmp_path, "points") / "holes.csv"
    sheet.write_bytes(respell(sheet.read_text()))
    assert as_read(labels_in(tmp_path)) == as_written()


def test_painted_labels_of_each_program(tmp_path):
    need("pycocotools")
    from pycocotools import mask as runs

    mask = np.zeros(SIZE_WH[::-1], np.uint8)
    mask[50:80, 100:140] = 1
    packed = runs.encode(np.asfortranarray(mask))
    outline = {"size": packed["size"], "counts": packed["counts"].decode()}
    bits = f"{4 * mask.size:032b}{7:05b}" + "1111" * 4
    for value, run in itertools.groupby(mask.repeat(4) * 255):
        for part in np.array_split(np.array(list(run)), 8):
            bits += f"100{len(part) - 1:016b}{value:08b}"
    brush = [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]
    region = {"original_width": 400, "original_height": 300, "value": {"rle": brush}}
    painted = {"label": "a", "shape_type": "mask", "points": [[100, 50], [139, 79]]}
    contents = {
        "coco.json": {
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "categories": [{"id": 1, "name": "spot"}],
            "annotations": [{"image_id": 1, "category_id": 1, "segmentation": outline}],
        },
        "studio.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": [region]}]}],
        "a.json": {"shapes": [painted | {"mask": files.png_text(mask[50:80, 100:140])}]},
        "cvat.xml": '<annotations><image name="a.jpg"><mask label="a" rle="41, 40, 1, 1189" '
        'left="99" top="49" width="41" height="31"/></image></annotations>'.replace(
            "41, 40, 1, 1189", ", ".join(["42", *["40, 1"] * 29, "40"])
        ),
    }
    for name, content in contents.items():
        write_photos(folder := tmp_path / name[:-4], ["a.jpg"])
        put(folder / name, content)
        [mark] = labels_in(folder, "lesions").photos[0].marks
        assert (mark.xyxy.tolist(), mark.area) == ([100, 50, 140, 80], 1200), name


@pytest.mark.parametrize(
    ("leaf", "lesion"), [((0, 176, 0), (255, 0, 0)), ((1, 1, 1), (2, 2, 2)), (None, (255,) * 3)]
)
def test_masks_without_a_label_map(tmp_path, leaf, lesion):
    write_photos(tmp_path / "images", ["a.JPG"])
    mask = np.zeros((300, 400, 3), np.uint8)
    mask[20:280, 20:380] = leaf or 0
    mask[50:80, 100:140] = mask[200:202, 200:202] = lesion
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask).save(tmp_path / "masks/a.png")
    labels = labels_in(tmp_path, "lesions")
    assert as_read(labels) == {"a.JPG": [("lesion", [100, 50, 140, 80])]}
    assert [organ.area for organ in labels.photos[0].organs] == [260 * 360] * bool(leaf)
    assert "1 specks" in labels.notes[-1]


@pytest.mark.parametrize(
    "format", ["yolo", "voc", "labelme", "coco", "cvat", "label-studio", "points"]
)
def test_each_problem_is_named_by_file_and_every_file_is_counted(tmp_path, format):
    good = [("fecal", square(90, 90))]
    labels = {
        "good.jpg": good,
        "outside.jpg": [*good, ("fecal", square(900, 90))],
        "lost.jpg": good,
    }
    make(tmp_path, format, labels)
    (tmp_path / "images/lost.jpg").rename(tmp_path / "images/unlabelled.jpg")
    done = call("train", tmp_path, "--assay", "holes", "--check", "--jsonl")
    report = json.loads(done.stdout)
    assert (done.returncode, report["photos"], report["marks"], report["usable_photos"]) == (
        1,
        3,
        4,
        1,
    )
    lines = done.stderr.splitlines()
    for name, words in (
        ("outside", "outside its photo"),
        ("lost", "not here"),
        ("unlabelled", "no labels"),
    ):
        assert any(name in line and words in line for line in lines), (name, lines)


def test_an_unknown_class_costs_its_photo_and_other_spellings_do_not(tmp_path):
    labels = LABELS | {
        "x.jpg": [("fecl", square(90, 90))],
        "y.jpg": [("No-Fecal. ", square(90, 90))],
    }
    read = labels_in(make(tmp_path / "a", "voc", labels))
    assert (read.classes, len(read.photos)) == (["fecal", "no_fecal"], 5)
    assert "unknown class 'fecl'" in left_out(read)["images/x.jpg"]
    put(make(tmp_path / "b", "yolo") / "labels/p1 A.txt", "7 0.5 0.5 0.1 0.1")
    assert "unknown class '7'" in left_out(labels_in(tmp_path / "b"))["images/p1 A.jpg"]


def test_broken_files_are_named_and_the_rest_is_read(tmp_path):
    make(tmp_path, "voc")
    put(tmp_path / "Annotations/p0 A.xml", "<annotation><object>")
    (tmp_path / "images/p1 A.jpg").write_bytes(b"\xff\xd8 cut off")
    labels = labels_in(tmp_path)
    assert set(left_out(labels)) == {"Annotations/p0 A.xml", "images/p0 A.jpg", "images/p1 A.jpg"}
    assert len(labels.photos) == 2


@settings(max_examples=40)
@given(
    st.sampled_from(["yolo", "coco", "voc", "labelme", "label-studio", "cvat", "points"]), st.data()
)
def test_a_damaged_label_file_never_raises(tmp_path_factory, format, data):
    folder = make(tmp_path_factory.mktemp("fuzz"), format, sample_labels(2))
    file = min(path for path in folder.rglob("*.*") if path.suffix != ".jpg")
    text = file.read_text()
    at = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.sampled_from(["", "null", "[]", '"', "-", "1e999", "nan", "{}", "\0", ","]))
    file.write_text(text[:at] + junk + text[at + data.draw(st.integers(0, 6)) :])
    for photo in labels_in(folder).photos:
        assert ((photo.xyxy >= 0) & (photo.xyxy <= SIZE_WH * 2)).all()


def test_two_formats_that_differ_need_a_choice(tmp_path):
    files.voc(make(tmp_path, "yolo"), dict(list(LABELS.items())[:2]))
    with pytest.raises(UsageError, match="--format"):
        labels_in(tmp_path)
    assert as_read(labels_in(tmp_path, format="yolo")) == as_written()


def test_no_root_is_on_two_sides_of_the_split(rendered):
    photos = labels_in(rendered("sections", 6, 2)).photos
    parts = vars(split_by_sample(photos)).values()
    assert all(parts)
    assert sum(map(len, parts)) == len(photos)
    assert sum(len({photo.sample for photo in part}) for part in parts) == 6


def test_a_sets_own_split_is_kept_but_for_photos_on_both_sides(tmp_path):
    names = ["a A.jpg", "b.jpg", "c.jpg", "d.jpg", "a B.jpg", "e.jpg"]
    write_photos(tmp_path, names)
    shutil.copy(tmp_path / "b.jpg", tmp_path / "twin.jpg")
    for part, own in (("train", names[:4]), ("valid", [*names[4:], "twin.jpg"])):
        (tmp_path / part / "images").mkdir(parents=True)
        files.yolo(tmp_path / part, dict.fromkeys(own, LABELS["p0 A.jpg"]))
        for name in own:
            (tmp_path / name).rename(tmp_path / part / "images" / name)
    labels = labels_in(tmp_path)
    assert [photo.path.name for photo in split_by_sample(labels.photos).test] == ["e.jpg"]
    moved = [problem.file for problem in labels.problems if "both sides" in problem.problem]
    assert moved == ["valid/images/a B.jpg", "valid/images/twin.jpg"]


def test_one_photo_in_two_coco_files_only_trains(tmp_path):
    make(tmp_path, "coco", file="train.json")
    files.coco(tmp_path, dict(list(LABELS.items())[:1]), file="val.json")
    labels = labels_in(tmp_path)
    assert as_read(labels) == as_written()
    assert {photo.part for photo in labels.photos} == {"train"}
    assert "both sides" in labels.problems[0].problem


def test_a_sheet_of_scores_finds_its_plots(tmp_path):
    write_photos(tmp_path, ["7 top.jpg", "7 bottom.jpg", "P8_1.jpg", "P8_2.jpg", "9.jpg", "10.jpg"])
    put(tmp_path / "scores.csv", "Harvest\nPLOT;Score\n007;3\n\np8;5,0\n10;11\n12;1\n")
    labels = labels_in(tmp_path, "plot-score")
    scores = {photo.name: labels.classes[photo.score_class] for photo in labels.photos}
    assert scores == {"7 top.jpg": "3", "7 bottom.jpg": "3", "P8_1.jpg": "5", "P8_2.jpg": "5"}
    assert len({photo.sample for photo in labels.photos}) == 2
    assert set(left_out(labels)) == {"scores.csv, line 6", "scores.csv, line 7", "9.jpg", "10.jpg"}


def test_check_only_reads_and_training_never_goes_on_without_a_segmenter(tmp_path):
    data, out = make(tmp_path / "data", "yolo"), tmp_path / "mine"
    before = sorted(data.rglob("*"))
    said = succeed("train", data, "--assay", "holes", "--out", out, "--check").stdout
    assert "4 photos and 9 marks" in said
    assert "needs a segmenter" in said
    assert (sorted(data.rglob("*")), out.exists()) == (before, False)
    assert len(list((tmp_path / "mine.previews").iterdir())) == 4
    for choice in (["--whole-photo"], ["--from", WEEVIL]):
        report = json.loads(
            succeed("train", data, "--assay", "holes", "--check", "--jsonl", *choice).stdout
        )
        assert (report["needs"], report["plan"]["split"]) == (
            [],
            {"train": 2, "tune": 1, "test": 1},
        )
    need("ultralytics")
    refused = call("train", data, "--assay", "holes", "--out", out)
    assert (refused.returncode, out.exists()) == (2, False)
    assert "--whole-photo" in refused.stderr
    assert (
        "an outline for every lesion"
        in call("train", data, "--assay", "lesions", "--out", out).stderr
    )
    assert_one_line(
        call("train", data, "--assay", "holes", "--check", "--network", "yolo9"), "yolo9"
    )


def test_the_real_tomato_labels(data):
    report = json.loads(
        succeed("train", data / "tomato-canopy", "--assay", "canopy", "--check", "--jsonl").stdout
    )
    drawn = sum(file.read_text().count("<object>") for file in data.glob("tomato-canopy/voc/*"))
    assert (report["photos"], report["marks"], set(report["classes"])) == (
        6,
        drawn,
        {"red", "green"},
    )


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("Results.csv", " ,Label,X,Y\n1,a.jpg,100,150\n"),
        ("a.csv", "x,y\n0.25,0.5\n"),
        ("a.txt", "0 0.25 0.5\n"),
        ("0a1b2c3d-a.txt", "0 0.25 0.5 0.09 0.12\n"),
    ],
)
def test_other_ways_to_write_a_point(tmp_path, file, text):
    write_photos(tmp_path, ["a.jpg"])
    put(tmp_path / file, text)
    assert labels_in(tmp_path).photos[0].xyxy.round(3).tolist() == [[82, 132, 118, 168]]
