import pytest

from pockmark.schema.names import Name, Naming, label_text, name_key


def parts(path, qr=(), **settings):
    return tuple(Naming(**settings).name_of(path, list(qr)).model_dump().values())


@pytest.mark.parametrize(
    ("file", "sample", "section"),
    [
        ("p12 A.jpg", "p12", "A"),
        ("NASPOT_8-b.JPG", "NASPOT_8", "B"),
        ("NASPOT  8 - d .jpeg", "NASPOT 8", "D"),
        ("p12 A (2).jpg", "p12", "A"),
        ("p12 A - Copy.jpg", "p12", "A"),
        ("0012.png", "0012", None),
        ("Kabode.heic", "Kabode", None),
        ("Tanzania.jpg", "Tanzania", None),
        ("P101.jpg", "P101", None),
        ("Imgard A.jpg", "Imgard", "A"),
        ("v1.2 c.jpg", "v1.2", "C"),
    ],
)
def test_file_names(file, sample, section):
    assert parts(file) == (None, None, sample, section)


@pytest.mark.parametrize(
    "stem",
    [
        *("IMG_0412", "img_0412", "IMG_E0412", "IMG_0412 (1)", "_MG_0412", "DSC00012", "_DSC0012"),
        *("DSCN0010", "DSCF1234", "P1010001", "DJI_0018", "DJI_20270104101500_0001_D", "GOPR0042"),
        *(
            "IMG_20270104_101500",
            "PXL_20270104_101500123.MP",
            "20270104_101500",
            "image",
            "capt0001",
        ),
        *("IMG-20270104-WA0001", "WhatsApp Image 2027-01-04 at 10.15.00", "2027-01-04 10.15.00"),
        "WIN_20270104_10_15_00_Pro",
    ],
)
def test_a_cameras_own_name_is_no_sample(stem):
    assert parts(f"{stem}.jpg") == (None,) * 4


@pytest.mark.parametrize(
    ("folders", "trial", "replication"),
    [
        ("rep1", None, "1"),
        ("Namulonge/Rep 02", "Namulonge", "2"),
        ("2027/Serere/block_3/2027-01-04", "2027/Serere", "3"),
        ("DCIM/100CANON", None, None),
    ],
)
def test_folders(folders, trial, replication):
    assert parts(f"{folders}/p1 A.jpg") == (trial, replication, "p1", "A")
    assert parts(f"{folders}/p1 A.jpg", trial="T", replication="rep 9")[:2] == ("T", "9")


@pytest.mark.parametrize(
    ("qr", "expected"),
    [
        (["p7 B"], ("p7", "B")),
        (["p7"], ("p7", None)),
        (["P1"], ("P1", "A")),
        (["https://maker.example/card", "p7 B"], ("p7", "B")),
        (["p7 B", "p8 B"], ("p1", "A")),
        (["x" * 500], ("p1", "A")),
    ],
)
def test_one_qr_label_wins_over_the_file_name(qr, expected):
    assert parts("p1 A.jpg", qr)[2:] == expected


def test_a_pattern_of_ones_own():
    pattern = r"r(?P<replication>\d)_(?P<section>\w)_(?P<sample>.+)"
    assert parts("R2_a_NASPOT.jpg", pattern=pattern) == (None, "2", "NASPOT", "A")
    assert parts("other.jpg", pattern=pattern) == (None,) * 4


def test_which_spellings_are_one_name():
    assert len(set(map(name_key, ["7", "007", "7.0", " 7."]))) == 1
    assert len(set(map(name_key, ["NASPOT_08", "naspot-8", "Naspot  8."]))) == 1
    assert len(set(map(name_key, ["1.01", "1.1", "101", "11", "1.10"]))) == 5


def test_a_printed_label_keeps_every_part_of_a_name():
    name = Name(trial="2027/Serere", replication="2", sample="12-A", section="B")
    assert Naming().name_of("other/p1 C.jpg", [label_text(name)]) == name
