import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from pockmark.errors import PhotoError
from pockmark.inputs.files import find_photos, read_photo
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Views
from pockmark.render.camera import expose
from pockmark.runtimes.cpu_pixels import halve
from pockmark.runtimes.decode import decode_upright, open_photo, read_header, suits_gpu_decoder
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
        expected, stated = expected.convert("RGB"), Image.open(path).info
        if profile := stated.get("icc_profile"):
            srgb = ImageCms.createProfile("sRGB")
            expected = ImageCms.profileToProfile(expected, io.BytesIO(profile), srgb)
        expected = expose(np.array(expected), 0, 0.4545 / stated.get("gamma", 0.4545))
        assert difference(upright(path.read_bytes()), expected) < 1, path


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_sensors_bits_in_the_low_end_of_sixteen(suffix, bits):
    deep = PICTURE[..., ::-1].astype(np.uint16) << (bits - 8)
    assert difference(upright(cv2.imencode(suffix, deep)[1].tobytes()), PICTURE) < 1


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_are_turned_upright_once(format, orientation):
    grey, file, exif = PICTURE[..., 1], io.BytesIO(), Image.Exif()
    exif[274] = orientation
    stored = np.rot90(grey, {3: 2, 6: 1}[orientation]).astype(np.uint16) * 257
    Image.fromarray(stored).save(file, format, exif=exif)
    assert difference(upright(file.getvalue())[..., 0], grey) < 1


def profile_with_red_and_green_swapped():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"tmp_").replace(b"gXYZ", b"rXYZ").replace(b"tmp_", b"gXYZ")


@pytest.mark.parametrize("format", FORMATS)
def test_a_colour_profile_is_applied_on_every_device(format):
    file, profile = io.BytesIO(), profile_with_red_and_green_swapped()
    Image.fromarray(PICTURE[..., [1, 0, 2]]).save(file, format, quality=95, icc_profile=profile)
    data = file.getvalue()
    assert difference(upright(data), PICTURE) < 3
    assert not suits_gpu_decoder(data, read_header(data))
    assert difference(decode_upright(data), PICTURE) < 3


@pytest.mark.parametrize("profile", [b"not a profile", ImageCms.createProfile("sRGB")])
def test_a_plain_or_damaged_profile_changes_nothing(profile):
    file = io.BytesIO()
    profile = profile if isinstance(profile, bytes) else ImageCms.ImageCmsProfile(profile).tobytes()
    Image.fromarray(PICTURE).save(file, "JPEG", quality=95, icc_profile=profile)
    assert difference(upright(file.getvalue()), PICTURE) < 3
    assert suits_gpu_decoder(file.getvalue(), read_header(file.getvalue()))


def test_a_png_that_says_it_is_linear():
    file, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    Image.fromarray(expose(PICTURE, 0, 2.2)).save(file, "PNG", pnginfo=chunks)
    assert difference(upright(file.getvalue()), PICTURE) < 2


@pytest.mark.parametrize("ending", [b"", b"\x00" * 300, b"a phone's \xff\xf9 trailer SEFT"])
def test_a_jpeg_without_its_end_marker_is_read_only_if_it_has_every_pixel(ending):
    data = saved(PICTURE)
    for decode in (upright, decode_upright):
        assert difference(decode(data[:-2] + ending), upright(data)) < 0.1
        with pytest.raises(PhotoError, match="cut off"):
            decode(data[: len(data) // 2] + ending + bytes(len(data)))


def test_further_pages_are_never_dropped_but_a_thumbnail_is():
    def tiff(second):
        file = io.BytesIO()
        Image.fromarray(PICTURE).save(file, "TIFF", save_all=True, append_images=[second])
        return file.getvalue()

    with pytest.raises(PhotoError, match="2 pictures"):
        upright(tiff(Image.fromarray(PICTURE[::-1])))
    assert difference(upright(tiff(Image.fromarray(PICTURE[::4, ::4]))), PICTURE) == 0


@pytest.mark.parametrize("format", ["TIFF", "BMP"])
@pytest.mark.parametrize("ground", ["picture", "black", "bars"])
def test_a_half_copied_file_is_told_from_a_photo_on_black(format, ground):
    shown = np.ones(PICTURE.shape[:2], np.uint8)
    if ground == "black":
        shown = cv2.ellipse(0 * shown, (160, 90), (120, 60), 0, 0, 360, 1, cv2.FILLED)
    elif ground == "bars":
        shown[:30] = shown[-30:] = 0
    photo, file = PICTURE * shown[..., None], io.BytesIO()
    Image.fromarray(photo).save(file, format)
    data = file.getvalue()
    assert difference(upright(data), photo) == 0
    with pytest.raises(PhotoError, match="cut off"):
        upright(data[: len(data) // 2].ljust(len(data), b"\0"))


def test_recycle_bins_and_snapshots_hold_no_photos(tmp_path):
    bins = ["#recycle", "@Recycle", "$Recycle.Bin", "#snapshot", "@Recently-Snapshot", "~snapshot"]
    for folder in [*bins, "@eaDir", ".snapshot", "#12", "recycled soil"]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "p1.jpg").touch()
    found = [photo.source for photo in find_photos([tmp_path])]
    assert found == ["#12/p1.jpg", "recycled soil/p1.jpg"]
