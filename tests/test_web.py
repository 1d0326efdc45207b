"""The pages, in Chromium."""

import csv
import io
import json
import zipfile

import cv2
import numpy as np
import pytest
import zxingcpp

from browsing import LAPTOP, PHONE, chromium, on_photo, visit, web
from pockmark.pipeline import boxes
from pockmark.schema.names import Naming
from stores import made_up, model_info, put
from support import WEEVIL, json_lines, labels_in, root_photo, root_scene, saved, succeed, total

SIZES = pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
NASTY = "<script>alert(1)</script>"
SIZE_WH = (600, 400)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


def fill(store, results):
    small = cv2.resize(root_scene().rgb, SIZE_WH)
    shots = [(path, result, saved(small) + path.encode()) for path, result in results.items()]
    return [put(store, {path: result}, photo=photo)[0] for path, result, photo in shots]


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def exported(store):
    return json_lines(succeed("export", store, "--format", "jsonl").stdout)


def file_of(name, data):
    return {"name": name, "mimeType": "image/jpeg", "buffer": data}


@SIZES
def test_the_bench(browser, expect, weevil, tmp_path, size):
    (watched := tmp_path / "camera").mkdir()
    (tmp_path / "s.csv").write_text(f"plot,genotype,rep\np1,{NASTY},1\np2,Kabode,1\n")
    options = ["--model", WEEVIL, "--watch", watched, "--samples", tmp_path / "s.csv"]
    with web(tmp_path / "store", *options) as address, visit(browser, address, size) as page:
        page.goto("/")
        expect(page.locator("#next")).to_have_text("p1 A")
        (watched / "p1 A.jpg").write_bytes(root_photo(1))
        count = total(weevil.scan(root_photo(1)))
        expect(page.locator("#count")).to_have_text(str(count))
        expect(page.locator(".stage polygon")).to_have_count(count + 1)
        expect(page.locator(".reading")).to_contain_text(NASTY)
        assert page.locator("#count").bounding_box()["height"] > 85
        assert fits(page)

        with page.expect_file_chooser() as camera:
            page.get_by_role("button", name="Take p1 B").click()
        camera.value.set_files(file_of("1000012345.jpg", root_photo(2)))
        expect(page.locator(".reading h1")).to_have_text("p1 B")
        expect(page.locator("#next")).to_have_text("p1 C")
        page.get_by_role("button", name="Retake").click()
        expect(page.locator("#next")).to_have_text("p1 B")

        drop = """bytes => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "IMG_0412.jpg"));
            dispatchEvent(new DragEvent("drop", {dataTransfer}));
        }"""
        page.evaluate(drop, list(saved(np.full((90, 120, 3), 200, np.uint8))))
        expect(page.locator(".verdict")).to_have_text("Nothing found")
        page.get_by_role("button", name="This is p1 B").click()
        expect(page.locator(".reading h1")).to_have_text("p1 B")

        page.locator("#files").set_input_files(file_of("p1 A.jpg", root_photo(3)))
        page.get_by_role("button", name="It is a retake").click()
        expect(page.locator(".sections b")).to_have_text([str(total(weevil.scan(root_photo(3))))])

        page.get_by_role("link", name="QR labels").click()
        printed = cv2.imdecode(np.frombuffer(page.screenshot(full_page=True), np.uint8), 0)
    texts = [code.text for code in zxingcpp.read_barcodes(printed)]
    names = {str(Naming().name_of(None, [text])) for text in texts}
    assert names >= {f"{plot} {section}" for plot in ("p1", "p2") for section in "ABCD"}
    assert "pockmark scale 40 mm" in texts


@SIZES
def test_photos_are_found_named_and_settled_and_the_trial_follows(browser, expect, tmp_path, size):
    store, counts = tmp_path / "store", {"1": 2, "2": 20, "3": 3, "4": 24}
    roots = {f"{plot} {section}.jpg": count for plot, count in counts.items() for section in "ABC"}
    del roots["4 C.jpg"]
    fill(store, roots | {"IMG_0412.jpg": 24, "1 A (2).jpg": 1, "9 A.jpg": "retake"})
    sheet = f"Plot;Genotype;Rep\n1;{NASTY};1\n2;=1+1;1\n3;{NASTY};2\n4;=1+1;2\n"
    with web(store) as address, visit(browser, address, size) as page:
        page.goto("/trial")
        page.locator("#sheet [type=file]").set_input_files(file_of("wrong.csv", b"a,b\n1,2\n"))
        expect(page.locator("#toasts")).to_contain_text("heads a column for plot")
        page.locator("#sheet [type=file]").set_input_files(file_of("s.csv", sheet.encode()))
        expect(page.locator("#strays")).to_have_text("2 photos in no plot")
        expect(page.locator(".unfinished")).to_contain_text("section C is missing")

        page.goto("/photos")
        page.get_by_label("Search").fill("4 b")
        page.keyboard.press("Enter")
        expect(page.locator("article h2 span")).to_have_text(["4 B"])
        page.goto("/photos?show=failed")
        expect(page.locator("article")).to_contain_text("Retake")
        page.get_by_role("link", name="Unnamed").click()
        page.get_by_label("Sample").fill("4")
        page.get_by_label("Section").fill("c")
        page.get_by_role("button", name="Save name").click()
        expect(page.get_by_text("No photos here")).to_be_visible()
        page.get_by_role("link", name="Conflicts").click()
        expect(page.locator("article")).to_have_count(2)
        assert fits(page)
        page.get_by_role("button", name="Keep this one").last.click()
        expect(page.get_by_text("No photos here")).to_be_visible()

        page.get_by_role("link", name="Trial").click()
        expect(page.locator(".ranking th a")).to_have_text([NASTY, "=1+1"])
        expect(page.locator(".ranking td b")).to_have_text(["7", "66"])
        assert fits(page)
        with page.expect_download() as download:
            page.get_by_role("button", name="Breedbase").click()
        assert download.value.path().read_text().split() == [
            "observationunit_name,count",
            "1,5",
            "2,60",
            "3,9",
            "4,72",
        ]
        page.get_by_role("button", name="COCO").click()
        expect(page.locator("#toasts")).to_contain_text("no photo has been accepted")
        page.get_by_role("link", name=NASTY).click()
        expect(page.locator("article")).to_have_count(6)


@SIZES
def test_review(browser, expect, tmp_path, size):
    store, (first, *others) = tmp_path / "store", made_up(3).marks
    unsure = made_up(3).but(marks=[first.but(confidence=0.45), *others])
    fill(store, {"sure A.jpg": 3, "unsure A.jpg": unsure})
    with web(store) as address, visit(browser, address, size) as page:

        def press(x, y):
            (page.touchscreen.tap if size is PHONE else page.mouse.click)(
                *on_photo(page, x, y, SIZE_WH)
            )

        page.goto("/review")
        expect(page.locator("h1")).to_have_text("unsure A")
        counts = page.locator(".choices b")
        expect(counts).to_have_text(["1", "2"])
        assert fits(page)
        press(300, 200)
        expect(counts).to_have_text(["2", "2"])
        press(35, 35)
        page.get_by_role("button", name="no_fecal").click()
        expect(counts).to_have_text(["1", "3"])
        press(115, 35)
        page.get_by_role("button", name="Delete").click()
        expect(counts).to_have_text(["1", "2"])
        page.keyboard.press("z")
        expect(counts).to_have_text(["1", "3"])
        press(75, 35)
        page.keyboard.press("1")
        page.keyboard.press("Escape")
        with (
            page.expect_request("**/tiles/0/0/0.jpg")
            if size is PHONE
            else page.expect_response("**/correction")
        ):
            page.locator(".leaflet-control-zoom-in").click()
        page.get_by_role("button", name="Accept").click()
        expect(page.locator("h1")).to_have_text("sure A")
    result = exported(store)[1]
    assert (result["review"], result["counts"]) == ("accepted", {"fecal": 2, "no_fecal": 2})
    assert result["marks"][-1]["xyxy"] == pytest.approx([285, 185, 315, 215], abs=3)


def draw_outline(page, key, points, size_wh=SIZE_WH):
    page.keyboard.press(key)
    for point in points:
        page.mouse.move(*on_photo(page, *point, size_wh))
        page.mouse.click(*on_photo(page, *point, size_wh))
        page.wait_for_timeout(80)  # Leaflet.draw takes quicker clicks for one
    page.keyboard.press("Enter")
    page.wait_for_timeout(300)


def test_lesions_are_drawn_and_reshaped_from_scratch(browser, expect, tmp_path):
    store = tmp_path / "store"
    with web(store, "--assay", "lesions") as address, visit(browser, address) as page:
        page.goto("/")
        page.locator("#files").set_input_files(
            file_of("leaf 1.jpg", saved(cv2.resize(root_scene().rgb, SIZE_WH)))
        )
        expect(page.locator(".verdict")).to_have_text("Kept")
        page.goto("/review")
        draw_outline(page, "l", [(200, 150), (300, 150), (300, 250), (200, 250)])
        page.keyboard.press("Enter")
        expect(page.locator("#toasts")).to_contain_text("outline the leaf first")
        draw_outline(page, "o", [(100, 100), (500, 100), (500, 350), (100, 350)])
        page.mouse.click(*on_photo(page, 250, 200, SIZE_WH))
        page.mouse.move(*on_photo(page, 300, 250, SIZE_WH))
        page.mouse.down()
        page.mouse.move(*on_photo(page, 400, 250, SIZE_WH), steps=4)
        page.mouse.up()
        expect(page.locator("#headline")).to_contain_text("level IV")
        page.wait_for_timeout(100)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert exported(store)[0]["severity_pct"] == pytest.approx(15, abs=0.4)


def test_undo_leaves_no_review_and_a_cut_root_is_vouched_for(browser, expect, tmp_path):
    cut = made_up(3).but(organs=[made_up(3).organs[0].but(cut_off=True)])
    fill(store := tmp_path / "store", {"p1.jpg": cut})
    with web(store, "--sections", "any") as address, visit(browser, address) as page:
        page.goto("/review")
        page.mouse.click(*on_photo(page, 300, 200, SIZE_WH))
        expect(page.locator(".choices b")).to_have_text(["2", "2"])
        page.keyboard.press("z")
        expect(page.locator(".choices b")).to_have_text(["1", "2"])
        assert exported(store)[0]["review"] is None
        with page.expect_response(lambda reply: reply.request.method == "PATCH"):
            page.get_by_label("I vouch").check()
        page.goto("/trial")
        expect(page.locator(".ranking td b")).to_have_text(["3"])


def test_two_people_do_not_overwrite_each_other(browser, expect, tmp_path):
    fill(store := tmp_path / "store", {"p1 A.jpg": made_up(0, model_info())})
    with web(store) as address, visit(browser, address) as one, visit(browser, address) as other:
        for page in (one, other):
            page.goto("/review")
        one.mouse.click(*on_photo(one, 100, 100, SIZE_WH))
        expect(one.locator("#saved")).to_have_text("Saved")
        for x in (300, 400):
            other.mouse.click(*on_photo(other, x, 300, SIZE_WH))
        expect(other.locator("#clash")).to_be_visible()
        assert len(exported(store)[0]["marks"]) == 1
        other.get_by_role("button", name="Replace it with mine").click()
        expect(other.locator("#saved")).to_have_text("Saved")
        assert len(exported(store)[0]["marks"]) == 2


def test_a_lab_without_labels_reviews_trains_and_counts(browser, expect, rendered, tmp_path):
    """Its people click each hole, and then a model learns from that and counts them."""
    photos, store = labels_in(rendered("whole", 3, 1.5)).photos, tmp_path / "store"
    with web(store, "--sections", "any") as address, visit(browser, address) as page:
        page.goto("/")
        page.locator("#files").set_input_files([photo.path for photo in photos])
        expect(page.locator(".recent a")).to_have_count(2)
        page.goto("/review")
        for _ in photos:
            name = page.locator("h1").inner_text().strip()
            [photo] = [photo for photo in photos if photo.path.stem == name]
            for centre, class_id in zip(boxes.centres(photo.xyxy), photo.mark_classes, strict=True):
                page.mouse.move(1, 1)
                page.keyboard.press("Escape")
                page.keyboard.press(str(class_id + 1))
                page.mouse.click(*on_photo(page, *centre, photo.size_wh))
            with page.expect_navigation():
                page.keyboard.press("Enter")
        page.goto("/trial")
        with page.expect_download() as download:
            page.get_by_role("button", name="YOLO").click()
        zipfile.ZipFile(download.value.path()).extractall(tmp_path / "yolo")
    succeed("export", store, "--format", "coco", "--out", tmp_path / "coco")
    coco, yolo = (labels_in(tmp_path / name).photos for name in ("coco", "yolo"))
    np.testing.assert_allclose(*(np.vstack([p.xyxy for p in of]) for of in (coco, yolo)), atol=0.1)
    clicked = json.loads(
        succeed("train", tmp_path / "coco", "--assay", "holes", "--check", "--jsonl").stdout
    )
    assert clicked["marks"] == pytest.approx(sum(len(photo.marks) for photo in photos), rel=0.2)

    brief = ["--from", WEEVIL, "--minutes", 0.05, "--out", tmp_path / "ours"]
    succeed("train", tmp_path / "coco", "--assay", "holes", *brief)
    succeed(
        "scan", photos[0].path.parent, "--model", tmp_path / "ours", "--store", tmp_path / "new"
    )
    done = succeed("export", tmp_path / "new", "--format", "breedbase", "--sections", "any")
    counted = [int(row["count"]) for row in csv.DictReader(io.StringIO(done.stdout))]
    assert sum(counted) == pytest.approx(clicked["marks"], rel=0.4)
