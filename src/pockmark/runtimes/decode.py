"""From encoded bytes to RGB pixels, with every fault of the file named."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np
import pillow_heif
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pockmark.errors import PhotoError
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Views
from pockmark.runtimes.colour import converted, to_eight_bits, to_srgb
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.damage import check_single_page, check_wholly_copied, with_end_marker
from pockmark.schema.limits import MAX_MEGAPIXELS, check_file_size

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6)
# Of large photos, which have a limit of our own, and of damaged EXIF, which is passed over.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")

# Importing ultralytics replaces it with one that hides why a file is bad.
_open_image = Image.open
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP")
_LOST_JPEG_DATA = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.I)
_MAX_JPEG_SHRINK = 8
_LINEAR_FROM = 0.7  # a PNG's gamma is 0.45 for a screen, and 1 if it is linear

# For each EXIF orientation: whether upright x and y swap, then whether stored x and y run back.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


@dataclass(frozen=True)
class Header:
    """What is known before decoding."""

    stored_wh: tuple[int, int]
    is_plain_jpeg: bool  # colour or grey, not CMYK
    orientation: int  # of a plain JPEG; other formats are turned upright as they are decoded
    profile: bytes | None = None  # likewise

    @property
    def megapixels(self) -> float:
        return self.stored_wh[0] * self.stored_wh[1] / 1e6

    def upright(self) -> tuple[tuple[int, int], Array]:
        """The upright size, and the map from upright to stored pixels, which then never move."""
        swap, back_x, back_y = _ORIENTATIONS.get(self.orientation, (False, False, False))
        width, height = self.stored_wh
        flip = affine.shift(width * back_x, height * back_y)
        flip = flip @ affine.zoom(1 - 2 * back_x, 1 - 2 * back_y)
        return ((height, width), flip[:, [1, 0, 2]]) if swap else (self.stored_wh, flip)


def read_header(data: bytes) -> Header:
    check_file_size(len(data))
    with opened(data) as image:
        if image.width * image.height > MAX_MEGAPIXELS * 10**6:
            raise PhotoError(
                f"the photo is too large: {image.width} x {image.height} pixels, "
                f"over the limit of {MAX_MEGAPIXELS} megapixels"
            )
        if image.format in ("JPEG", "MPO") and image.mode != "CMYK":
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            return Header(image.size, True, orientation, image.info.get("icc_profile"))
        return Header(image.size, False, 1)


def suits_gpu_decoder(data: bytes, header: Header) -> bool:
    """nvJPEG may fill a cut-off file with grey, so any doubtful one is left to the CPU to judge."""
    is_whole = data[-4096:].rstrip(b"\0").endswith(b"\xff\xd9")
    return header.is_plain_jpeg and is_whole and to_srgb(header.profile) is None


def decoding_memory(data: bytes) -> float:
    """About how many bytes a photo holds while it is scanned."""
    header = read_header(data)
    # A very large JPEG is decoded reduced. Other formats are held twice while they are copied.
    decoded = min(header.megapixels, 40) * 4 if header.is_plain_jpeg else header.megapixels * 8
    return len(data) + decoded * 1e6


def decode_upright(data: bytes) -> Array:
    """Any format, whole, as sRGB. Transparent parts become white, like a light box."""
    header = read_header(data)
    if header.is_plain_jpeg:
        return _upright(JpegPixels(data, header, 1e9).reduced(1), header.orientation)
    with opened(data) as image:
        check_single_page(image)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if _is_deep(image, data):
            rgb = _deep_rgb(data, orientation)
        else:
            ImageOps.exif_transpose(image, in_place=True)
            rgb = _to_rgb_array(_on_ground(image, "white"))
        if image.format in ("TIFF", "BMP"):
            check_wholly_copied(data, _as_stored(rgb, orientation), bottom_up=image.format == "BMP")
        if transform := to_srgb(image.info.get("icc_profile")):
            return converted(rgb, transform)
        # A PNG may say that it is linear without a profile.
        if (gamma := image.info.get("gamma", 0)) > _LINEAR_FROM:
            return cv2.LUT(
                rgb, np.rint(255 * np.linspace(0, 1, 256) ** (0.4545 / gamma)).astype("B")
            )
        return rgb


def decode_mask(data: bytes) -> Array:
    """A label image's colours, as they are. Transparent parts become black."""
    with opened(data) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            return _to_rgb_array(Image.fromarray(np.asarray(image).clip(0, 255).astype(np.uint8)))
        return _to_rgb_array(_on_ground(image, "black"))


def _is_deep(image: Image.Image, data: bytes) -> bool:
    """Whether it has over 8 bits a colour, of which Pillow would keep the top 8 only."""
    if image.mode == "F":
        raise PhotoError("the photo has floating-point pixels: save it with 8 or 16 bits")
    if image.format == "PNG":
        return data[24] == 16
    bits = image.getexif().get(ExifTags.Base.BitsPerSample, 8) if image.format == "TIFF" else 8
    return np.max(bits) > 8 and image.mode != "CMYK"


def _deep_rgb(data: bytes, orientation: int) -> Array:
    deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if deep is None or deep.dtype != np.uint16:
        raise PhotoError("the image is cut off or damaged, or has neither 8 nor 16 bits a colour")
    rgb = cv2.cvtColor(to_eight_bits(np.atleast_3d(deep)[..., :3]), cv2.COLOR_BGR2RGB)
    if deep.shape[2:] == (4,):
        rgb[deep[..., 3] <= deep[..., 3].max() // 2] = 255
    # OpenCV turns a TIFF upright itself.
    return _upright(rgb, orientation if data.startswith(b"\x89PNG") else 1)


def _on_ground(image: Image.Image, colour: str) -> Image.Image:
    if image.mode == "CMYK" and (inks := to_srgb(image.info.get("icc_profile"), "CMYK")):
        return inks.apply(image)
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA"))


def _upright(stored: Array, orientation: int) -> Array:
    swap, back_x, back_y = _ORIENTATIONS.get(orientation, (False, False, False))
    flipped = stored[:: 1 - 2 * back_y, :: 1 - 2 * back_x]
    return np.ascontiguousarray(flipped.swapaxes(0, 1) if swap else flipped)


def _as_stored(upright: Array, orientation: int) -> Array:
    swap, back_x, back_y = _ORIENTATIONS.get(orientation, (False, False, False))
    return (upright.swapaxes(0, 1) if swap else upright)[:: 1 - 2 * back_y, :: 1 - 2 * back_x]


class JpegPixels(ArrayPixels):
    """Decodes no finer than the views need. Each decode costs, so the first is made to last."""

    def __init__(self, data: bytes, header: Header, likely_side_px: float) -> None:
        self.size_wh, self.to_stored = header.upright()
        self._levels = {}
        self._data, self._header = data, header
        likely_shrink = affine.shrink_for(max(self.size_wh) / likely_side_px)
        # libjpeg picks a reduction from the size asked for, which is ambiguous for a sliver.
        self._first_shrink = min(likely_shrink, _MAX_JPEG_SHRINK) if min(self.size_wh) > 64 else 1

    def level(self, shrink: int) -> Array:
        if shrink not in self._levels and shrink <= self._first_shrink:
            self._levels[shrink] = self._decode(shrink)
        return super().level(shrink)

    def cut(self, views: Views) -> Array:
        return self._as_srgb(super().cut(views))

    def reduced(self, shrink: int) -> Array:
        return self._as_srgb(super().reduced(shrink))

    def _as_srgb(self, rgb: Array) -> Array:
        """Views are converted, and not the photo, which has many times their pixels."""
        transform = to_srgb(self._header.profile)
        return converted(rgb, transform) if transform else rgb

    def _decode(self, shrink: int) -> Array:
        width, height = self._header.stored_wh
        try:
            return simplejpeg.decode_jpeg(
                self._data, min_width=-(-width // shrink), min_height=-(-height // shrink)
            )
        except ValueError as error:
            if (mended := with_end_marker(self._data)) != self._data:
                self._data = mended
                return self._decode(shrink)
            if _LOST_JPEG_DATA.search(str(error)):
                raise PhotoError(f"the JPEG is cut off or damaged ({error})") from error
        # Harmless oddities, such as the padding that some cameras write, stop the fast decoder.
        with opened(self._data) as image:
            image.draft("RGB", (width // shrink, height // shrink))
            return _to_rgb_array(image)


def open_photo(data: bytes, likely_side_px: float = 1e9) -> ArrayPixels:
    """`likely_side_px` is the longer side at which the photo will probably be needed."""
    header = read_header(data)
    if header.is_plain_jpeg:
        return JpegPixels(data, header, likely_side_px)
    return ArrayPixels(decode_upright(data))


def _to_rgb_array(image: Image.Image) -> Array:
    """Copies in bands: `np.asarray` alone would briefly hold the photo three times over."""
    rgb = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, 256):
        band = image.crop((0, top, image.width, min(top + 256, image.height)))
        rgb[top : top + 256] = band.convert("RGB")
    return rgb


@contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    try:
        with _open_image(io.BytesIO(data), formats=_FORMATS) as image:
            yield image
    except (PhotoError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise PhotoError(
            f"the photo is too large: over the limit of {MAX_MEGAPIXELS} megapixels"
        ) from error
    except UnidentifiedImageError as error:
        raise PhotoError(
            "not a JPEG, PNG, TIFF, WebP, HEIC or BMP image, or its header is cut off"
        ) from error
    except Exception as error:  # Pillow's plugins raise many types for a broken file
        cause = " ".join(str(error).split())
        raise PhotoError(f"the image is cut off or damaged ({cause})") from error
