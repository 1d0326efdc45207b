import csv
import io
import json

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from pockmark.schema.options import Options
from pockmark.store.store import Store
from stores import made_up, model_info, put, review, root_of
from support import WEEVIL, assert_one_line, call, json_lines, need, root_scene, saved, succeed

SHEET = "plot,genotype,rep\n1,Kabode,1\n2,Ejumula,1\n3,Kabode,2\n4,Ejumula,2\n"
TRIANGLE = [(50, 50), (80, 50), (80, 80)]

pytestmark = pytest.mark.usefixtures("either_database")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def sheet_of(store, content=SHEET, name="samples.csv"):
    path = store.with_name(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def rows(store, *options, format="csv"):
    return list(
        csv.DictReader(io.StringIO(succeed("export", store, "--format", format, *options).stdout))
    )


def values(store, *options, trait="count"):
    return {row["plot"]: row[trait] or row["status"] for row in rows(store, *options)}


def correct(store, capture_id, marks, *, accepted=True):
    review(
        store, capture_id, marks=[{"name": "fecal", "outline": TRIANGLE}] * marks, accepted=accepted
    )


def test_sections_are_summed_and_a_gap_is_never_a_low_count(store):
    put(
        store,
        root_of("a", 1, 2, 3)
        | root_of("b", 1, 2, 3, 4)
        | root_of("c", 5, 5)
        | root_of("z", 0, 0, 0),
    )
    put(
        store,
        root_of("d", 5, "retake", 5)
        | root_of("e", 5, 5, 5, "no_organ")
        | root_of("f", "error", 1, 1),
    )
    assert values(store) == {"a": "6", "b": "10", "z": "0"} | dict.fromkeys("cdef", "incomplete")
    assert "section C is missing" in rows(store)[2]["problem"]
    assert values(store, "--sections", "A,B,C?,D?")["c"] == "10"
    put(store, {"d B (2).jpg": 1})
    assert values(store)["d"] == "11"


def test_two_photos_of_a_section_conflict_until_one_is_set_aside_or_told_apart(store):
    put(store, root_of("Kabode", 1, 1, 1))
    [second] = put(store, {"Kabode A (2).jpg": 9})
    assert values(store) == {"Kabode": "conflict"}
    assert len(succeed("photos", store, "--conflicts", "--jsonl").stdout.splitlines()) == 2
    succeed("name", store, "Kabode A.jpg", "--set-aside")
    assert values(store) == {"Kabode": "11"}
    succeed("name", store, "Kabode A.jpg", "--no-set-aside")
    succeed("name", store, second, "Kabode", "A", "--replication", 2)
    assert [row["count"] for row in rows(store)] == ["3", ""]


def test_the_same_bytes_count_once_and_never_under_two_names(store):
    put(store, {"a B.jpg": 1, "a C.jpg": 1, "b B.jpg": 1, "b C.jpg": 1})
    put(store, {"a A.jpg": 5, "a A - Copy.jpg": 5}, photo=b"one")
    assert values(store)["a"] == "7"
    put(store, {"b A.jpg": 5}, photo=b"one")
    assert values(store) == {"a": "conflict", "b": "conflict"}


def test_a_photo_finds_its_row_by_plot_or_by_genotype_and_replication(store):
    put(
        store,
        root_of("01", 1, 1, 1) | root_of("Rep 2/KABODE", 2, 2, 2) | root_of("Ejumula", 3, 3, 3),
    )
    put(store, {"IMG_0412.jpg": 1, "p99 A.jpg": 1, "rep1/4 A.jpg": 1})
    done = succeed("export", store, "--format", "csv", "--samples", sheet_of(store))
    assert values(store, "--samples", sheet_of(store)) == {
        "1": "3",
        "2": "missing",
        "3": "6",
        "4": "missing",
    }
    for words in (
        "IMG_0412.jpg",
        "p99 A.jpg",
        "rep1/4 A.jpg",
        "Ejumula B.jpg is in no plot: it fits 2",
    ):
        assert words in done.stderr


def workbook(table):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Notes").write(0, 0, "Planted in March")
        page = book.add_worksheet()
        for line, row in enumerate(table, 2):
            page.write_row(line, 1, [int(cell) if cell.isdecimal() else cell for cell in row])
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", SHEET.replace(",", ";").encode("utf-8-sig")),
        ("a.csv", ("Plot\n\n" + SHEET.replace("\n", "\r\n,,\r\n")).encode()),
        ("a.txt", SHEET.replace(",", "\t").encode("utf-16")),
        (
            "a.csv",
            SHEET.upper().replace("\n", "\n00").removesuffix("00").replace(",1\n", ",Rep 01\n"),
        ),
        ("a.csv", SHEET.replace("plot,genotype,rep", '"Plot_ID", accession_name ,Block')),
        ("a.xlsx", workbook(csv.reader(SHEET.splitlines()))),
    ],
    ids=range(6),
)
def test_a_sheet_as_people_save_it(store, name, content):
    put(store, root_of("1", 1, 1, 1) | root_of("rep2/Kabode", 2, 2, 2))
    read = rows(store, "--samples", sheet_of(store, content, name))
    got = [(int(r["plot"]), r["genotype"].title(), r["replication"], r["count"]) for r in read]
    assert got == [
        (1, "Kabode", "1", "3"),
        (2, "Ejumula", "1", ""),
        (3, "Kabode", "2", "6"),
        (4, "Ejumula", "2", ""),
    ]


def test_a_wrong_sheet_says_why(store):
    put(store, root_of("1", 1, 1, 1))
    command = ["export", store, "--format", "csv", "--samples"]
    assert_one_line(call(*command, sheet_of(store, "parcela,clon\n1,a\n")), "plot")
    assert values(store, "--samples", store.with_name("samples.csv"), "--id-column", "Parcela") == {
        "1": "3"
    }
    assert_one_line(call(*command, sheet_of(store, b"PK broken", "a.xlsx")), "cannot be read")
    done = succeed(*command, sheet_of(store, SHEET + "01,Other,3\n"))
    assert "duplicate plot id '1', on lines 2 and 6" in done.stderr
    assert done.stdout.count("conflict") == 2


def test_trials_and_models_are_never_mixed(store):
    sheet = sheet_of(store, "trial,plot,genotype\nSerere,1,a\nNamulonge,1,a\n")
    put(store, root_of("2027/serere/1", 1, 1, 1) | root_of("Elsewhere/1", 9, 9, 9))
    ids = put(store, root_of("Namulonge/1", 2, 2, 2, model=model_info("newer")))
    assert [(r["trial"], r["count"], r["model"]) for r in rows(store, "--samples", sheet)] == [
        ("Serere", "3", "lab-model"),
        ("Namulonge", "6", "newer"),
    ]
    with Store(store) as opened:
        opened.add_scan({ids[0]: Options()}, made_up(7))
    assert_one_line(call("export", store, "--format", "csv", "--samples", sheet), "--model")
    chosen = rows(store, "--samples", sheet, "--model", "lab-model")
    assert [row["count"] or row["status"] for row in chosen] == ["3", "incomplete"]
    with Store(store) as opened:
        opened.add_scan({ids[0]: Options(confidence=0.8)}, made_up(0, model_info("newer")))
    assert_one_line(call("export", store, "--format", "csv", "--model", "newer"), "@0.8")
    assert rows(store, "--model", "newer@0.4", "--trial", "namulonge")[0]["count"] == "6"


def test_severity_is_weighted_by_area_and_a_scale_gives_areas(store):
    leaves = model_info(assay="lesions")
    put(store, {"p A.jpg": made_up(2, leaves, area_px=3000, severity_pct=10.0)})
    put(store, {"p B.jpg": made_up(4, leaves, area_px=1000, severity_pct=2.0)})
    [plain], [scaled] = rows(store), rows(store, "--mm-per-px", 0.5)
    assert (plain["severity_pct"], plain["area_mm2"], plain["count_per_cm2"]) == ("8.0", "", "")
    assert (scaled["area_mm2"], scaled["lesion_area_mm2"], scaled["count_per_cm2"]) == (
        "1000.0",
        "80.0",
        "0.6",
    )


def test_a_printed_marker_gives_the_scale(store, tmp_path):
    import zxingcpp

    from pockmark.assays.conclude import SCALE_MARKER_TEXT
    from pockmark.render.video import qr_code

    text = SCALE_MARKER_TEXT.format(40)
    modules = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode).to_image(
        add_quiet_zones=False
    )
    code, rgb = qr_code(text, 8), root_scene().rgb.copy()
    rgb[: len(code), : len(code)] = code
    (tmp_path / "p1.jpg").write_bytes(saved(rgb))
    [result] = json_lines(
        succeed("scan", tmp_path, "--model", WEEVIL, "--store", store, "--jsonl").stdout
    )
    assert result["mm_per_px"] == pytest.approx(40 / (8 * modules.shape[0]), rel=0.01)
    [row] = rows(store, "--sections", "any")
    area_mm2 = result["organs"][0]["area_px"] * result["mm_per_px"] ** 2
    assert (row["plot"], float(row["area_mm2"])) == ("p1", pytest.approx(area_mm2, abs=0.1))


def test_canopies_and_scores_have_their_own_sums(store, tmp_path):
    canopy, scorer = model_info(assay="canopy"), model_info(assay="plot-score")
    put(store, {"p A.jpg": made_up(1, canopy), "p B.jpg": made_up(3, canopy)})
    assert values(store, trait="damaged_pct") == {"p": "50.0"}
    views = {
        "p top.jpg": {"1": 0.5, "3": 0.4, "5": 0.1},
        "p bottom.jpg": {"1": 0.1, "3": 0.4, "5": 0.5},
    }
    put(
        tmp_path / "plots", {path: made_up(0, scorer, probabilities=p) for path, p in views.items()}
    )
    assert values(tmp_path / "plots", trait="score") == {"p": "3"}


def test_corrections_count_and_outlast_a_rescan(store):
    first, _, failed = put(store, root_of("a", 9, 1, "no_organ"))
    correct(store, first, 2, accepted=False)
    correct(store, failed, 1, accepted=False)
    assert values(store) == {"a": "incomplete"}  # work from scratch may be half done
    correct(store, failed, 4)
    assert values(store) == {"a": "7"}
    with Store(store) as opened:
        opened.add_scan({first: Options(mm_per_px=0.1)}, made_up(50))
    assert values(store) == {"a": "7"}
    exported = json_lines(succeed("export", store, "--format", "jsonl").stdout)[0]
    assert (exported["review"], len(exported["marks"]), exported["counts"]["fecal"]) == (
        "corrected",
        2,
        2,
    )
    assert sum(exported["model_counts"].values()) == 9
    assert [row["total"] for row in rows(store, "--per", "photo")] == ["2", "2", "1", "4"]


def test_each_database_gets_one_value_a_plot(store):
    put(store, root_of("S-1", 3, 3, 3) | root_of("S-2", 1, 1))
    layout = "plot_name,plot_id,accession_name,rep_number,x\n"
    layout += "S-1,701,Kabode,1,-1.5\nS-2,702,Ejumula,1,2\n"
    given = ["--samples", sheet_of(store, layout), "--trait", "count", "--variable", "holes|X:1"]
    assert rows(store, *given, format="breedbase") == [
        {"observationunit_name": "S-1", "holes|X:1": "9"},
        {"observationunit_name": "S-2", "holes|X:1": "."},
    ]
    assert succeed("export", store, "--format", "fieldbook", *given).stdout.splitlines() == [
        "plot_name,plot_id,accession_name,rep_number,x,trait,value,timestamp,person,location,number",
        "S-1,701,Kabode,1,-1.5,holes|X:1,9,2027-01-15 08:00:00.000+00:00,pockmark,,1",
    ]
    [posted] = json.loads(
        succeed("export", store, "--format", "brapi", *given, "--variable-id", 77).stdout
    )
    assert (posted["observationUnitDbId"], posted["observationVariableDbId"], posted["value"]) == (
        "701",
        "77",
        "9",
    )
    assert rows(store, *given, "--trait", "Fecal", format="breedbase")[0]["holes|X:1"] == "3"
    assert_one_line(call("export", store, "--format", "brapi", "--trait", "weight"), "count")
    put(store, root_of("rep2/S-1", 1, 1, 1))
    assert_one_line(call("export", store, "--format", "breedbase"), "two plots are named")


@pytest.mark.parametrize("format", ["fieldbook", "breedbase", "brapi"])
def test_values_of_a_rendered_model_are_marked_and_kept_from_databases(store, format):
    ids = put(store, root_of("a", 1, 1, 1, model=model_info(notice="rendered")))
    assert "rendered" in rows(store)[0]["notice"]
    assert_one_line(call("export", store, "--format", format), "--allow-rendered")
    assert succeed("export", store, "--format", format, "--allow-rendered").stdout
    for capture_id in ids:
        assert call("export", store, "--format", format).returncode == 2
        correct(store, capture_id, 1)
    assert succeed("export", store, "--format", format).stdout
    assert rows(store)[0]["notice"] == ""


def test_a_formula_stays_text_in_every_spreadsheet(store, tmp_path):
    put(store, root_of("1", 1, 1, 1))
    given = ["--samples", sheet_of(store, "plot,genotype\n001,=1+1\n")]
    assert (
        rows(store, *given)[0]["genotype"]
        == rows(store, *given, format="fieldbook")[0]["genotype"]
        == "'=1+1"
    )
    succeed("export", store, "--format", "xlsx", *given, "--out", tmp_path / "a.xlsx")
    cells = CalamineWorkbook.from_path(str(tmp_path / "a.xlsx")).get_sheet_by_index(0).to_python()
    assert cells[1][1:6] == ["001", "=1+1", "", "complete", 3]


def test_rank_takes_each_trial_by_itself(store, tmp_path):
    need("scipy")
    for trial, counts in (("north", (1, 9)), ("south", (8, 2))):
        for rep in (1, 2):
            for name, count in zip(("=a $x", "b"), counts, strict=True):
                put(store, root_of(f"{trial}/rep{rep}/{name}", count, rep, 1))
    north, south = json_lines(succeed("rank", store, "--jsonl", "--out", tmp_path / "out").stdout)
    assert [r["entries"][0]["genotype"] for r in (north, south)] == ["=a $x", "b"]
    assert "=a $x" in (tmp_path / "out/ranking-1-north.svg").read_text()
    assert "'=a $x" in (tmp_path / "out/ranking-2-south.csv").read_text()
    assert "Heritability" in succeed("rank", store, "--trial", "South").stdout


def test_a_sheet_without_trials_takes_the_trial_that_is_named(store):
    put(store, root_of("north/1", 1, 1, 1) | root_of("south/1", 2, 2, 2))
    given = ["--samples", sheet_of(store, "plot\n1\n")]
    assert values(store, *given) == {"1": "conflict"}
    assert values(store, *given, "--trial", "South") == {"1": "6"}


def test_a_sheet_s_list_of_sections_means_what_it_says(store):
    put(store, {"1 top.jpg": 1, "1 bottom.jpg": 2} | root_of("2", 1, 1, 1) | root_of("3", 2, 2))
    given = ["--samples", sheet_of(store, 'plot,sections\n1,top bottom\n2,A-D\n3,"A, B"\n')]
    assert values(store, *given) == {"1": "3", "2": "incomplete", "3": "4"}
    assert rows(store, *given)[1]["problem"] == "section D is missing"
    done = call(
        "export", store, "--format", "csv", "--samples", sheet_of(store, "plot,sections\n1,A?")
    )
    assert_one_line(done, "line 2")
