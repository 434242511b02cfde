"""Decoding of image files to small square arrays, and binarisation to ±1 patterns."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from .spins import Spins

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_IMAGE_BYTES = 30 * 2**20
MAX_IMAGE_PIXELS = 100_000_000
MAX_IMAGE_SIDE = 100_000  # decoders allocate per row and per column, regardless of area
LUMA = np.array([0.299, 0.587, 0.114])

# The supported formats, each with the peak number of full image copies in its decoder.
_DECODER_COPIES = {
    "JPEG": 1.5,
    "PNG": 1,
    "WebP": 5,
    "GIF": 3,
    "BMP": 3,
    "TIFF": 4,
    "AVIF": 5,
    "HEIF": 4,
}
_MAX_PROFILE_BYTES = 16 * 2**20
_STRIP_PIXELS = 2**19
_PIXEL_LIMIT_MESSAGE = f"is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels"

# The PNG chunks that affect rendering, and the text chunks that can specify the orientation.
_PNG_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"gAMA", b"sRGB", b"iCCP", b"eXIf")
_PNG_TEXT_PREFIXES = (b"Raw profile type exif\0", b"XML:com.adobe.xmp\0")


def read_image(data: bytes, size: int = 64, *, colour: bool = False) -> Floats:
    """Decode an image file, and return its central square as an image viewer would display it.

    The EXIF orientation and the colour profile are applied. Transparency is composited on white,
    or on black if white would hide the image. An animation or a document gives its first frame.

    Parameters
    ----------
    data : bytes
        Contents of a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIF file, up to 30 MB,
        100 megapixels and 100,000 pixels per side.
    size : int, default 64
        Side of the result in pixels, from 1 to 4,096.
    colour : bool, default False
        Return sRGB channels instead of grey levels.

    Returns
    -------
    ndarray, shape (size, size) or (size, size, 3)
        Values from 0 to 1.
    """
    size = checks.validate_integer("size", size, 1, 4096)
    with _open_image(data) as image:
        with _translate_decode_errors(data):
            image.draft(None, (4 * size, 4 * size))  # a JPEG can be decoded at a smaller size
            image.load()
        if image.format == "PNG":
            _rescale_transparent_colour(image, bit_depth=data[24])
        square = _apply_exif_orientation(_crop_and_resize(image, size), source=image)
        rgb = np.asarray(_convert_to_srgb(square, image.info).convert("RGB")) / 255
    if square.has_transparency_data:
        rgb = composite_on_background(rgb, np.asarray(square.getchannel("A"))[..., None] / 255)
    return rgb if colour else np.minimum(rgb @ LUMA, 1.0)


def decoding_bytes(data: bytes) -> int:
    """Estimate an upper bound on the memory that `read_image` uses, for a `size` of up to 128.

    Parameters
    ----------
    data : bytes
        Contents of an image file. Only the header is parsed.

    Returns
    -------
    int
        Memory in bytes, or 0 for a file that is rejected before decoding.
    """
    from PIL import ExifTags

    with suppress(ValueError), _open_image(data) as image:
        format_name = {"MPO": "JPEG", "WEBP": "WebP"}.get(str(image.format), str(image.format))
        is_high_bit_depth = format_name == "HEIF" and image.info["bit_depth"] > 8
        pixels = image.width * image.height * (_DECODER_COPIES[format_name] + 2 * is_high_bit_depth)
        # Pillow stores a colour pixel in four bytes, and AVIF and HEIF decode grey as colour.
        is_single_byte = image.mode in ("1", "L", "P") and format_name not in ("AVIF", "HEIF")
        tags = getattr(image, "tag_v2", {})  # a TIFF tile can be larger than the image
        tile_size = [
            tags.get(tag, 0) for tag in (ExifTags.Base.TileWidth, ExifTags.Base.TileLength)
        ]
        pixels += (
            2 * tile_size[0] * tile_size[1]
            if all(isinstance(side, int) for side in tile_size)
            else 0
        )
        file_bytes = len(data) + len(image.info.get("icc_profile") or b"")
        return (
            int(
                pixels
                * (2 if is_single_byte and format_name == "JPEG" else 1 if is_single_byte else 4)
            )
            + 3 * file_bytes
            + 64 * _STRIP_PIXELS
        )
    return 0


def median_spins(grey: ArrayLike) -> Spins:
    """Binarise each row at its own median.

    Parameters
    ----------
    grey : array_like, shape (..., N)
        Grey levels, with each image along the last axis.

    Returns
    -------
    ndarray of int8, shape (..., N)
        +1 above the median and −1 below it. Pixels at the median, such as a uniform background,
        take the less frequent sign.
    """
    values = np.atleast_1d(checks.validate_floats("grey", grey))
    half = values.shape[-1] // 2  # for an even length, the upper middle value gives the same split
    median = np.partition(values, half)[..., half, None]
    is_lighter, is_darker = values > median, values < median
    is_tie_light = is_lighter.sum(axis=-1, keepdims=True) <= is_darker.sum(axis=-1, keepdims=True)
    return np.where(is_lighter | (is_tie_light & ~is_darker), np.int8(1), np.int8(-1))


@contextmanager
def _open_image(data: bytes) -> Iterator[Picture]:
    """Open an image lazily, reading only its header, and enforce the size limits."""
    from PIL import Image, PngImagePlugin
    from pillow_heif import register_heif_opener

    if not isinstance(data, bytes | bytearray | memoryview):
        raise UserInputError(f"data must be the bytes of a picture file, not {type(data).__name__}")
    if len(data) > MAX_IMAGE_BYTES:
        raise UserInputError(f"the file's data is over the limit of {MAX_IMAGE_BYTES >> 20} MB")
    register_heif_opener()
    PngImagePlugin.MAX_TEXT_CHUNK = _MAX_PROFILE_BYTES  # printer profiles exceed Pillow's 1 MB
    with warnings.catch_warnings():
        # Pillow warns about large images, which are limited below, and about skipped metadata.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        with _translate_decode_errors(data):
            file = _strip_png_chunks(data) if data[:4] == b"\x89PNG" else io.BytesIO(data)
            image = Image.open(file, formats=list(_DECODER_COPIES))
        if image.width * image.height > MAX_IMAGE_PIXELS:
            raise UserInputError(f"the file's data {_PIXEL_LIMIT_MESSAGE}")
        if max(image.size) > MAX_IMAGE_SIDE:
            raise UserInputError(
                f"the picture is {image.width:,} by {image.height:,} pixels, "
                f"and neither side may be over {MAX_IMAGE_SIDE:,}"
            )
        yield image


def _strip_png_chunks(data: bytes) -> io.BytesIO:
    """Drop later frames and text chunks, which Pillow can mistake for "gamma" or "transparency"."""
    output, start = io.BytesIO(), 8
    output.write(data[:start])
    while header := bytes(data[start : start + 32]):
        end = start + 12 + int.from_bytes(header[:4])  # 12 bytes for length, type and checksum
        if header[4:8] in _PNG_CHUNKS or header[8:].startswith(_PNG_TEXT_PREFIXES):
            output.write(memoryview(data)[start:end])
        start = len(data) if header[4:8] == b"IEND" else end
    return output


@contextmanager
def _translate_decode_errors(data: bytes) -> Iterator[None]:
    """Convert any exception from Pillow's decoders to a UserInputError that states the cause."""
    try:
        yield
    except Exception as error:
        raise UserInputError(
            f"the file's data {_describe_decode_error(bytes(data[:32]), error)}"
        ) from error


def _describe_decode_error(header: bytes, error: Exception) -> str:
    from PIL import Image

    if not header:
        return "is empty"
    if isinstance(error, Image.DecompressionBombError):
        return _PIXEL_LIMIT_MESSAGE
    if "MAX_TEXT" in str(error):
        return f"has a colour profile or metadata over the limit of {_MAX_PROFILE_BYTES >> 20} MB"
    Image.init()
    for name in _DECODER_COPIES:
        _, accepts_header = Image.OPEN.get(name.upper(), (None, None))
        if accepts_header and accepts_header(header):
            return f"starts as {name}, but is cut short, damaged or of a kind that cannot be read"
    return f"is not a picture in any of these formats: {', '.join(_DECODER_COPIES)} (HEIC)"


def _rescale_transparent_colour(png: Picture, bit_depth: int) -> None:
    """Rescale the transparent colour to 8 bits, which Pillow does only for the pixels."""
    transparent_colour = png.info.get("transparency")
    if transparent_colour and png.mode == "RGB" and bit_depth == 16:
        png.info["transparency"] = tuple(level >> 8 for level in transparent_colour)
    elif transparent_colour and png.mode == "L" and transparent_colour < 2**bit_depth:
        png.info["transparency"] = transparent_colour * 255 // (2**bit_depth - 1)


def _iter_strips(image: Picture, row_multiple: int = 1) -> Iterator[Picture]:
    """Yield the central square in strips of k·`row_multiple` rows, to avoid a full copy."""
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    strip_height = row_multiple * max(1, _STRIP_PIXELS // (side * row_multiple))
    for y in range(0, side, strip_height):
        yield image.crop((left, top + y, left + side, top + min(y + strip_height, side)))


def _crop_and_resize(image: Picture, size: int) -> Picture:
    """Return the central square at 8 bits per channel and `size` pixels per side."""
    from PIL import Image

    factor = max(1, min(image.size) // (4 * size))
    convert = _make_8bit_converter(image)
    strips = [convert(strip).reduce(factor) for strip in _iter_strips(image, factor)]
    thumbnail = Image.new(strips[0].mode, (strips[0].width,) * 2)
    for index, strip in enumerate(strips):
        thumbnail.paste(strip, (0, strips[0].height * index))
    extent = min(image.size) / factor
    return thumbnail.resize((size, size), Image.Resampling.HAMMING, box=(0, 0, extent, extent))


def _make_8bit_converter(image: Picture) -> Callable[[Picture], Picture]:
    """Return a converter from strips of `image` to L, LA, RGB, RGBA or CMYK, for averaging."""
    from PIL import Image

    has_transparency = image.has_transparency_data
    if not image.mode.startswith(("I", "F")):
        mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
        mode = "CMYK" if image.mode == "CMYK" else mode + "A" * has_transparency
        return lambda strip: strip.convert(mode)

    black, white = _get_grey_range(image)

    def rescale_levels(strip: Picture) -> Picture:
        levels = np.asarray(strip)
        grey = np.nan_to_num((levels.astype(np.float64) - black) / (white - black))
        if has_transparency:
            grey[levels == image.info["transparency"]] = 1
        return Image.fromarray(np.rint(255 * grey.clip(0, 1)).astype(np.uint8))

    return rescale_levels


def _get_grey_range(image: Picture) -> tuple[float, float]:
    """Return the black and white levels of a high-bit-depth grey image. Pillow clips at 255."""
    from PIL.ExifTags import Base

    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith("I;16"):
        low, high = 0.0, 2.0 ** tags.get(Base.BitsPerSample, (16,))[0] - 1
    else:  # 32-bit and signed data have no standard range, so extend 0 to 1 to cover the values
        low, high = 0.0, 1.0
        for levels in map(np.asarray, _iter_strips(image)):
            finite_levels = levels[np.isfinite(levels)]
            low, high = (
                float(finite_levels.min(initial=low)),
                float(finite_levels.max(initial=high)),
            )
    return (high, low) if tags.get(Base.PhotometricInterpretation) == 0 else (low, high)


def composite_on_background(rgb: Floats, alpha: Floats) -> Floats:
    """Composite on white, or on black if that gives over 8 times the contrast (a white logo)."""
    on_black = rgb * alpha
    on_white = on_black + (1 - alpha)
    black_contrast, white_contrast = (
        np.ptp(composite, axis=(0, 1)).max() for composite in (on_black, on_white)
    )
    return on_black if black_contrast > 8 * white_contrast else on_white


def _apply_exif_orientation(square: Picture, source: Picture) -> Picture:
    """Orient `square` by the EXIF of `source`. Ignore unreadable EXIF, as image viewers do."""
    from PIL import ExifTags, Image, ImageOps

    copy = Image.frombytes(square.mode, square.size, square.tobytes())
    with suppress(Exception):
        copy.getexif()[ExifTags.Base.Orientation] = source.getexif()[ExifTags.Base.Orientation]
    return ImageOps.exif_transpose(copy)


def _convert_to_srgb(square: Picture, info: dict) -> Picture:
    """Convert to sRGB without alpha. Ignore an incompatible profile, as image viewers do."""
    from PIL import ImageCms

    opaque_image = square.convert(square.mode.removesuffix("A"))
    if profile := info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            srgb_image = ImageCms.profileToProfile(
                opaque_image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            return srgb_image or opaque_image
    if info.get("gamma") and "srgb" not in info:
        return opaque_image.point(lambda level: 255 * (level / 255) ** (1 / (2.2 * info["gamma"])))
    return opaque_image
