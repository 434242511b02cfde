import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from gibbslab.core import median_spins, read_image
from gibbslab.core.errors import UserInputError
from gibbslab.core.hopfield.images import decoding_bytes

QUADRANTS = np.array([[0, 85], [170, 255]], np.uint8)
GREY = np.kron(QUADRANTS, np.ones((32, 32), np.uint8))
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]


def encode_image(image, image_format="PNG", **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    if (
        image_format == "HEIF"
    ):  # bypasses Pillow, so that read_image must register the format itself
        pillow_heif.encode(image.mode, image.size, image.tobytes(), file, **options)
    else:
        image.save(file, image_format, **options)
    return file.getvalue()


def assert_decodes_to(data, expected=QUADRANTS):
    """Assert that the centre of each quadrant of the image has the expected grey level."""
    assert 255 * read_image(data, 16)[4::8, 4::8] == pytest.approx(np.array(expected), abs=4)


def build_png(width, height, bit_depth, colour_type, rows, *chunks):
    def pack_chunk(chunk_type, body):
        return (
            struct.pack(">I", len(body))
            + chunk_type
            + body
            + struct.pack(">I", zlib.crc32(chunk_type + body))
        )

    header = struct.pack(">IIBBBBB", width, height, bit_depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows), 1)
    all_chunks = [(b"IHDR", header), *chunks, (b"IDAT", pixels), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(pack_chunk(*chunk_fields) for chunk_fields in all_chunks)


@pytest.mark.parametrize("image_format", FORMATS)
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_reads_supported_formats(image_format, mode):
    assert_decodes_to(encode_image(Image.fromarray(GREY).convert(mode), image_format))


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_applies_exif_orientation(image_format, orientation):
    wide = np.pad(GREY, ((0, 0), (16, 16)), mode="edge")
    stored_variants = [wide, wide[:, ::-1], wide[::-1, ::-1], wide[::-1]]
    stored_variants += [wide.T, np.rot90(wide), wide[::-1, ::-1].T, np.rot90(wide, -1)]
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_decodes_to(
        encode_image(stored_variants[orientation - 1].copy(), image_format, exif=exif.tobytes())
    )


def test_unreadable_metadata_is_ignored():
    assert_decodes_to(encode_image(GREY, "JPEG", exif=b"Exif\0\0nonsense", icc_profile=b"nonsense"))
    assert_decodes_to(encode_image(GREY, "PNG", exif=b"Exif\0\0II*\0\xff\xff\0\0"))


@pytest.mark.parametrize("image_format", ["JPEG", "TIFF"])
def test_reads_cmyk(image_format):
    assert_decodes_to(encode_image(Image.fromarray(GREY).convert("CMYK"), image_format))


def test_reads_lab():
    assert_decodes_to(encode_image(Image.fromarray(GREY).convert("RGB").convert("LAB"), "TIFF"))


def test_high_bit_depth_preserves_grey_levels():
    grey16 = GREY.astype(np.uint16) * 257
    assert_decodes_to(encode_image(grey16))
    assert_decodes_to(encode_image(grey16, "TIFF"))
    assert_decodes_to(encode_image(grey16.astype(">u2"), "TIFF"))
    assert_decodes_to(encode_image(grey16 // 4), QUADRANTS / 4)
    assert_decodes_to(
        encode_image(grey16, "TIFF", tiffinfo={262: 0}), 255 - QUADRANTS
    )  # white is zero
    assert_decodes_to(encode_image(grey16.astype(np.int32), "TIFF"))
    assert_decodes_to(encode_image(np.where(GREY, GREY / 255, np.nan).astype(np.float32), "TIFF"))
    rgb = np.repeat(grey16, 3, axis=1).astype(">u2")
    assert_decodes_to(build_png(64, 64, 16, 2, [row.tobytes() for row in rgb]))


def test_transparency_is_composited_on_white():
    rgba = np.dstack([np.zeros((64, 64, 3), np.uint8), 255 - GREY])
    for image_format in ("PNG", "WEBP", "TIFF", "AVIF", "HEIF"):
        assert_decodes_to(encode_image(rgba, image_format))
    assert_decodes_to(encode_image(rgba[..., 2:]))
    palette = Image.fromarray(GREY // 85).convert("P")
    palette.putpalette([0] * 12)
    assert_decodes_to(encode_image(palette, transparency=bytes([255, 170, 85, 0])))
    assert_decodes_to(
        encode_image(palette, "GIF", transparency=3, optimize=False), [[0, 0], [0, 255]]
    )
    expected_keyed = [[0, 255], [170, 255]]
    assert_decodes_to(encode_image(GREY, transparency=85), expected_keyed)
    assert_decodes_to(
        encode_image(np.dstack([GREY] * 3), transparency=(85, 85, 85)), expected_keyed
    )
    assert_decodes_to(
        encode_image(GREY.astype(np.uint16) * 257, transparency=85 * 257), expected_keyed
    )
    assert read_image(build_png(4, 1, 2, 0, [b"\x55"], (b"tRNS", b"\0\1"))) == pytest.approx(1)
    assert read_image(build_png(1, 1, 16, 2, [b"abcdef"], (b"tRNS", b"abcdef"))) == pytest.approx(1)


@pytest.mark.parametrize("image_format", ["PNG", "WEBP", "HEIF"])
@pytest.mark.parametrize("grey_level", [255, 240])
def test_white_foreground_is_composited_on_black(image_format, grey_level):
    logo = np.dstack([np.full((64, 64, 3), grey_level, np.uint8), GREY])
    assert_decodes_to(encode_image(logo, image_format), QUADRANTS * (grey_level / 255))


def test_faint_dark_foreground_is_composited_on_white():
    assert_decodes_to(encode_image(np.dstack([0 * GREY, GREY // 17])), 255 - QUADRANTS // 17)


@pytest.mark.parametrize("mode", ["I;16", "RGB;16", "RGBA;16"])
def test_reads_10_bit_heic(mode):
    grey16, file = GREY.astype(np.uint16) * 257, io.BytesIO()
    bands = {"I;16": [grey16], "RGB;16": [grey16] * 3, "RGBA;16": [0 * grey16] * 3 + [~grey16]}[
        mode
    ]
    pillow_heif.encode(mode, (64, 64), np.dstack(bands).tobytes(), file)
    assert pillow_heif.open_heif(file).info["bit_depth"] == 10
    assert_decodes_to(file.getvalue())


def test_reads_tiled_heic_with_thumbnail():
    large = np.kron(np.dstack([GREY] * 3), np.ones((4, 4, 1), np.uint8))
    assert_decodes_to(encode_image(large, "HEIF", tile_size=128, thumbnails=[64]))


def test_rejects_heic_over_pixel_limit_from_header():
    data = encode_image(GREY, "HEIF")
    offset = data.index(b"ispe") + 8
    data = data[:offset] + struct.pack(">II", 10_000, 10_002) + data[offset + 8 :]
    with pytest.raises(UserInputError, match="100 megapixels"):
        read_image(data)


@pytest.mark.parametrize(
    "keyword", [b"gamma", b"transparency", b"icc_profile", b"srgb", b"interlace", b"bbox", b"exif"]
)
@pytest.mark.parametrize(
    ("chunk_type", "text"), [(b"tEXt", b"\0002.2"), (b"zTXt", b"\0\0" + zlib.compress(b"2.2"))]
)
def test_png_text_chunk_is_not_parsed_as_metadata(keyword, chunk_type, text):
    gamma_chunk = (b"gAMA", struct.pack(">I", 100_000))
    data = build_png(8, 8, 8, 0, [bytes([55] * 8)] * 8, gamma_chunk, (chunk_type, keyword + text))
    assert read_image(data) == pytest.approx(0.5, abs=0.01)


def test_applies_orientation_from_imagemagick_text_chunk():
    exif = Image.Exif()
    exif[0x0112] = 3
    text_chunk = b"Raw profile type exif\0\nexif\n32\n" + exif.tobytes().hex().encode()
    assert_decodes_to(build_png(64, 64, 8, 0, map(bytes, GREY[::-1, ::-1]), (b"tEXt", text_chunk)))


def test_applies_png_gamma():
    data = build_png(1, 1, 8, 0, [bytes([55])], (b"gAMA", struct.pack(">I", 100_000)))
    assert read_image(data) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
@pytest.mark.parametrize("length", [0, 3 * 2**20])
def test_applies_icc_profile(mode, length):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped_profile = (
        srgb.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    )
    data = encode_image(
        Image.new("RGB", (9, 9), "red").convert(mode), icc_profile=swapped_profile.ljust(length)
    )
    assert read_image(data, 2, colour=True)[0, 0] == pytest.approx([0, 0, 1], abs=0.02)


def test_rejects_icc_profile_over_size_limit():
    with pytest.raises(UserInputError, match="colour profile or metadata over the limit of 16 MB"):
        read_image(encode_image(GREY, icc_profile=bytes(17 * 2**20)))


@pytest.mark.parametrize("image_format", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_reads_first_frame(image_format):
    data = encode_image(
        GREY, image_format, save_all=True, append_images=[Image.fromarray(255 - GREY)]
    )
    assert_decodes_to(data)
    assert decoding_bytes(data) > GREY.size


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (1031, 777)])
def test_reads_any_aspect_ratio(shape):
    assert read_image(encode_image(np.full(shape, 51, np.uint8)), 16) == pytest.approx(0.2)


def test_downsampling_averages_detail_and_preserves_aspect_ratio():
    stripes = np.tile(np.array([0, 255], np.uint8), (1024, 512))
    assert read_image(encode_image(stripes.astype(bool)), 16) == pytest.approx(0.5, abs=0.01)
    y, x = np.mgrid[-149.5:150, -299.5:300]
    disc = read_image(encode_image(np.hypot(x, y) < 100), 32)
    assert disc == pytest.approx(disc.T, abs=0.01)


def test_enforces_100_megapixel_limit():
    rows = [bytes(625) + b"\xff" * 625] * 10_000
    assert_decodes_to(build_png(10_000, 10_000, 1, 0, rows), [[0, 255], [0, 255]])
    for height in (10_001, 90_000):
        with pytest.raises(UserInputError, match="100 megapixels"):
            read_image(build_png(10_000, height, 1, 0, rows[:1]))


@pytest.mark.parametrize("shape", [(1, 90_000_000), (90_000_000, 1)])
def test_rejects_side_over_limit_from_header(shape):
    data = build_png(*shape, 8, 6, [])
    with pytest.raises(UserInputError, match="neither side may be over 100,000"):
        read_image(data)
    assert decoding_bytes(data) == 0


PEAK_MEMORY_SCRIPT = """
import re, sys
from pathlib import Path
from gibbslab.core.hopfield.images import decoding_bytes, read_image

def get_peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

data = sys.stdin.buffer.read()
decoding_bytes(b"")  # loads the decoders
start = get_peak_bytes()
decoding_bytes(data)
header = get_peak_bytes()
read_image(data, 16)
print(header - start, get_peak_bytes() - start)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.parametrize(
    ("image_format", "mode", "options"),
    [
        ("PNG", "RGBA", {"compress_level": 1}),
        ("PNG", "I;16", {"compress_level": 1}),
        ("JPEG", "CMYK", {"progressive": True}),
        ("WEBP", "RGBA", {"lossless": True, "method": 0}),
        ("TIFF", "F", {"compression": "tiff_lzw", "strip_size": 2**30}),
        ("AVIF", "RGBA", {"speed": 10, "subsampling": "4:4:4"}),
        ("HEIF", "RGBA", {"chroma": 444, "enc_params": {"preset": "ultrafast"}}),
    ],
)
def test_decoding_bytes_bounds_peak_memory(image_format, mode, options):
    data = encode_image(Image.new(mode, (3000, 3000)), image_format, **options)
    output = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT], input=data)
    header_peak, decoding_peak = map(int, output.split())
    assert header_peak < 10e6
    assert decoding_peak < decoding_bytes(data) < 4 * decoding_peak


@pytest.mark.parametrize("image_format", FORMATS)
def test_rejects_truncated_file(image_format):
    data = encode_image(
        np.random.default_rng(0).integers(0, 256, (80, 80, 3), np.uint8), image_format
    )
    for length in (40, len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(UserInputError, match="cut short"):
            read_image(data[:length])


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        (b"", "empty"),
        (b"x,y\n1,2\n", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        ("photo.jpg", "bytes"),
    ],
)
def test_non_image_error_states_cause(data, pattern):
    with pytest.raises(UserInputError, match=pattern):
        read_image(data)
    assert decoding_bytes(data) == 0


def test_enforces_30_megabyte_limit():
    data = encode_image(GREY, "JPEG").ljust(30 * 2**20, b"\0")
    assert_decodes_to(data)
    with pytest.raises(UserInputError, match="30 MB"):
        read_image(data + b"\0")


def test_median_spins_preserves_foreground_on_any_background():
    spins = median_spins([[1, 1, 1, 0], [0, 0, 0, 1], [0.01, 0.02, 0.03, 0.04]])
    assert spins.tolist() == [[1, 1, 1, -1], [-1, -1, -1, 1], [-1, -1, 1, 1]]
