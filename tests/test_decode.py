import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from pockmark.errors import PhotoError
from pockmark.inputs.files import read_photo
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Views
from pockmark.runtimes.cpu_pixels import halve
from pockmark.runtimes.decode import open_photo, read_header
from support import root_photo, saved

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"]
# Smooth, so that compression keeps it, and of odd size, which reductions must survive.
PICTURE = cv2.resize(np.random.default_rng(0).integers(0, 255, (4, 6, 3), np.uint8), (331, 203))


def upright(data, shrink=1):
    pixels = open_photo(data, likely_side_px=1)
    size_wh = tuple(side // shrink for side in pixels.size_wh)
    return pixels.read(Views(affine.zoom(shrink)[None], size_wh, shrink))[0]


def difference(a, b):
    assert a.shape == b.shape
    return abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_in_every_orientation_is_upright_rgb(format, orientation):
    data = saved(PICTURE, format, orientation)
    assert difference(upright(data), PICTURE) < 3
    quarter = cv2.resize(PICTURE[:200, :328], (82, 50), interpolation=cv2.INTER_AREA)
    assert difference(upright(data, 4), quarter) < 3


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        ("CMYK", "JPEG", {}),
        ("L", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("P", "PNG", {}),
        ("RGB", "BMP", {}),
    ],
)
def test_other_ways_to_save(mode, format, options):
    image, file = Image.fromarray(PICTURE).convert(mode), io.BytesIO()
    image.save(file, format, quality=95, **options)
    assert difference(upright(file.getvalue()), np.array(image.convert("RGB"))) < 3


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [[2, 1, 0], [1]])
def test_sixteen_bits_are_scaled_and_not_clipped(suffix, channels):
    data = cv2.imencode(suffix, PICTURE[..., channels].astype(np.uint16) * 257)[1].tobytes()
    expected = PICTURE if len(channels) == 3 else PICTURE[..., [1, 1, 1]]
    assert difference(upright(data), expected) < 1


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (7, 1), (5, 8), (8, 5), (9, 9)])
def test_halving_repeats_an_odd_edge(size):
    rgb = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    padded = np.pad(rgb, [(0, size[0] % 2), (0, size[1] % 2), (0, 0)], "edge")
    blocks = padded.reshape(len(padded) // 2, 2, -1, 2, 3).mean(axis=(1, 3))
    assert halve(rgb) == pytest.approx(blocks, abs=0.5)


def test_a_removed_background_becomes_white():
    clear = np.dstack([PICTURE, np.zeros(PICTURE.shape[:2], np.uint8)])
    assert upright(saved(clear, "PNG")).min() == 255


def test_padding_inside_or_after_a_jpeg_is_harmless():
    data = saved(PICTURE)
    for padded in (data[:-2] + bytes(40) + data[-2:], data + b"a maker's trailer"):
        assert difference(upright(padded, 2), upright(data, 2)) < 1


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
def test_a_cut_off_file_is_named_as_that(format, share):
    data = saved(PICTURE, format)
    with pytest.raises(PhotoError, match="cut off"):
        upright(data[: int(len(data) * share)])


def test_a_cut_off_jpeg_with_a_proper_ending_is_not_filled_with_grey():
    data = root_photo()
    with pytest.raises(PhotoError, match="cut off"):
        upright(data[: len(data) // 2] + b"\xff\xd9")


def png_claiming(width, height):
    data = saved(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"plot,genotype\n", "not a JPEG"),
        (png_claiming(20_000, 12_501), "250 megapixels"),
        (png_claiming(900_000, 900_000), "250 megapixels"),
    ],
    ids=["empty", "text", "just too large", "far too large"],
)
def test_bad_files_are_refused_by_their_header(data, cause):
    with pytest.raises(PhotoError, match=cause):
        read_header(data)


def test_a_photo_at_the_limit_is_accepted():
    assert read_header(png_claiming(20_000, 12_500)).megapixels == 250


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(300_000_001)
    with pytest.raises(PhotoError, match="300 MB"):
        read_photo(tmp_path / "huge.jpg")


def test_real_files_of_every_kind(data):
    paths = [
        path
        for path in (data / "image-formats").rglob("*.*")
        if not Image.open(path).mode.startswith("I")
    ]
    assert len(paths) > 20
    for path in paths:
        image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
        expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
        assert difference(upright(path.read_bytes()), np.array(expected)[..., :3]) < 1, path
