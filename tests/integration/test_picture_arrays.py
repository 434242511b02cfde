"""Pictures passed as arrays, as in `gibbslab.show("tab=hopfield", pictures=…)`."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from gibbslab.app.datasets import pictures
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.updates import apply_update, cross_bridge
from gibbslab.app.state.context import Context
from gibbslab.app.tabs.hopfield import memories
from gibbslab.core.errors import UserInputError

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (5, 20, 20), np.uint8)
COLOUR = RNG.integers(0, 256, (5, 20, 20, 3), np.uint8)
BITS = GREY > 150
DIGITS = RNG.integers(0, 17, (10, 64)).astype(float)


class Tensor:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        if self.array is None:
            raise RuntimeError("Use tensor.detach().numpy() instead.")
        return self.array


def load_pictures(images, app_state=None, **arrays):
    app_state = app_state or url_codec.parse_url_strict("tab=hopfield", Context())
    app_state = apply_update(
        app_state,
        app_state.tab.arrays[0].load(
            app_state.state, app_state.context, {"pictures": images, **arrays}
        ),
    )
    assert not app_state.notices
    return app_state


def get_gallery(app_state):
    return memories.get_memory_set(app_state.state, app_state.context).gallery


def compute_result(app_state):
    return app_state.view.compute_final_result(app_state.state, app_state.context)


INPUT_FORMATS = {
    "bytes": (GREY, GREY),
    "up to 1": (GREY / 255, GREY),
    "half precision": ((GREY / 255).astype(np.float16), GREY),
    "up to 255": (GREY.astype(np.float32), GREY),
    "16 bits": (GREY.astype(np.uint16) * 257, GREY),
    "signed bytes": ((GREY.astype(int) - 128).astype(np.int8), GREY),
    "standardised": ((GREY - GREY.mean()) / GREY.std(), GREY),
    "faint": (GREY * 1e-6, GREY),
    "bool": (BITS, 255 * BITS),
    "bytes of 0 and 1": (BITS.astype(np.uint8), 255 * BITS),
    "spins": (np.where(BITS, 1, -1), 255 * BITS),
    "one channel": (GREY[..., None], GREY),
    "one channel first": (GREY[:, None], GREY),
    "flat": (GREY.reshape(5, -1), GREY),
    "data frame": (pd.DataFrame(GREY.reshape(5, -1)), GREY),
    "series": (pd.Series(list(GREY)), GREY),
    "nested lists": (GREY.tolist(), GREY),
    "mixed types": ([GREY[0], GREY[1] / 255, Image.fromarray(GREY[2])], GREY[:3]),
    "tensor": (Tensor(GREY), GREY),
    "tensors": ([Tensor(image) for image in GREY], GREY),
    "wide": (np.pad(GREY, [(0, 0), (0, 0), (7, 7)]), GREY),
    "tall": (np.pad(GREY, [(0, 0), (7, 7), (0, 0)]), GREY),
    "colour": (COLOUR, COLOUR),
    "channels first": (COLOUR.transpose(0, 3, 1, 2) / 255, COLOUR),
    "opaque": (np.insert(COLOUR, 3, 255, axis=-1), COLOUR),
    "opaque up to 1": (np.insert(COLOUR / 255, 3, 1, axis=-1), COLOUR),
    "PIL": ([Image.fromarray(image) for image in COLOUR], COLOUR),
    "PIL alone": (Image.fromarray(COLOUR[0]), COLOUR[:1]),
    "PIL bits": ([Image.fromarray(image) for image in BITS], 255 * BITS),
    "PIL 16 bits": ([Image.fromarray(image.astype(np.uint16) * 257) for image in GREY], GREY),
}


@pytest.mark.parametrize(("images", "expected"), INPUT_FORMATS.values(), ids=INPUT_FORMATS)
def test_every_input_format_gives_same_pixels(images, expected):
    pixels = get_gallery(load_pictures(images)).pixels
    np.testing.assert_array_equal(pixels, expected.reshape(len(expected), 20, 20, -1))


@pytest.mark.parametrize("scale", [1 / 255, 1, 40])
def test_stack_is_scaled_jointly_so_dim_picture_stays_dim(scale):
    stack = np.array([*GREY, GREY[0] // 10], float)
    np.testing.assert_array_equal(get_gallery(load_pictures(scale * stack)).pixels[..., 0], stack)


def test_standard_value_range_is_not_stretched():
    low_contrast = GREY // 2 + 40
    for images in (low_contrast, low_contrast / 255):
        np.testing.assert_array_equal(
            get_gallery(load_pictures(images)).pixels[..., 0], low_contrast
        )


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "CMYK"])
def test_pil_image_matches_decoded_file(mode):
    photo = pictures.load_builtin_pictures("photos", 128).pixels[0]
    alpha = np.tile(np.linspace(0, 255, 128), (128, 1))
    image = Image.fromarray(np.dstack([photo, alpha]).astype(np.uint8)).convert(mode)
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    image.save(file, "JPEG" if mode == "CMYK" else "PNG", exif=exif)
    ((_, pixels),) = pictures.get_user_pictures(load_pictures([Image.open(file)]).context)
    np.testing.assert_allclose(pixels, pictures.reduce_picture(file.getvalue()), atol=1)


def test_digits_get_full_contrast_and_nearest_neighbour_upscaling():
    app_state = load_pictures(DIGITS, names=np.arange(10) % 9)
    expected = np.kron(np.rint(DIGITS.reshape(-1, 8, 8) / 16 * 255), np.ones((2, 2)))
    np.testing.assert_array_equal(get_gallery(app_state).pixels[..., 0], expected)
    assert get_gallery(app_state).names == (*"012345678", "0 (2)")
    assert "The modern one recalls “0”." in compute_result(app_state).summary


@pytest.mark.parametrize("size", [3, 4, 10, 16, 33])
@pytest.mark.parametrize("up_fraction", [0.3, 0.7])
def test_spins_keep_exact_overlaps(size, up_fraction):
    spins = np.where(np.random.default_rng(1).random((3, size, size)) < up_fraction, 1, -1)
    stored_spins, input_spins = (
        get_gallery(load_pictures(spins)).spins.astype(int),
        spins.reshape(3, -1),
    )
    np.testing.assert_allclose(
        stored_spins @ stored_spins.T / stored_spins.shape[1], input_spins @ input_spins.T / size**2
    )


def test_pictures_of_different_sizes_open_at_g_1_and_are_recalled():
    photos = pictures.load_builtin_pictures("photos", 128).pixels
    images = [photos[0].repeat(3, 0).repeat(4, 1), photos[1, ::4, ::4], photos[2, :90, :, 0]]
    app_state = load_pictures(
        iter(images), url_codec.parse_url_strict("tab=hopfield&g=9", Context())
    )
    assert (app_state.state.set, app_state.state.size, app_state.get_beta_ratio()) == (
        "own",
        64,
        pytest.approx(1),
    )
    assert [len(pixels) for _, pixels in pictures.get_user_pictures(app_state.context)] == [
        128,
        32,
        90,
    ]
    assert compute_result(app_state).summary.count("recalls “picture 1”.") == 3


def test_1000_pictures_keep_order_and_replace_previous():
    stack = np.random.default_rng(2).integers(0, 256, (1000, 28, 28), np.uint8)
    app_state = load_pictures(GREY)
    update = app_state.tab.arrays[0].load(app_state.state, app_state.context, {"pictures": stack})
    app_state = apply_update(app_state, update)
    assert update.loss_message == "Replaced your 5 pictures."
    np.testing.assert_array_equal(get_gallery(app_state).pixels[..., 0], stack)
    assert compute_result(app_state).numbers["memories"] == 1000


def test_blank_pictures_are_reported():
    assert "“picture 2” is blank" in compute_result(load_pictures(np.zeros((2, 8, 8)))).notices[1]


@pytest.mark.parametrize(
    ("images", "fragments"),
    [
        (np.ones((64, 64)), ["(64, 64)", "[pictures]", "reshape(-1, 8, 8)"]),
        (COLOUR[0], ["(20, 20, 3)", "one picture or many", "list(pictures)"]),
        (np.ones((48, 60)), ["(48, 60)", "(M, side²)"]),
        (np.ones(64), ["(64,)"]),
        (np.ones((2, 2, 8, 8, 3)), ["(2, 2, 8, 8, 3)"]),
        (np.ones((2, 8, 8, 5)), ["pictures[0]", "(8, 8, 5)"]),
        (np.ones((2, 3, 4, 4)), ["pictures[0]", "(3, 4, 4)", "first or last"]),
        (np.ones((2, 0, 8)), ["pictures[0]", "(0, 8)"]),
        ([GREY[0], np.ones(7)], ["pictures[1]", "(7,)"]),
        ([GREY[0], [[1, 2], [3]]], ["pictures[1]", "rectangular"]),
        ([GREY[0], np.full((8, 8), np.nan)], ["pictures[1]", "(8, 8)", "NaN"]),
        (np.ma.masked_equal(GREY, GREY[0, 0, 0]), ["pictures[0]", "(20, 20)", "gaps"]),
        (GREY * 1j, ["pictures[0]", "real numbers"]),
        (["cat.png"], ["pictures[0]", "PIL image", "text"]),
        ("cat.png", ["type str"]),
        (None, ["type NoneType"]),
        ([], ["not none"]),
        (np.ones((1797, 64)), ["1,000", "pictures[:1000]"]),
        (Tensor(None), ["detach"]),
    ],
)
def test_invalid_pictures_raise_error_with_shape(images, fragments):
    with pytest.raises(UserInputError, match=r"^pictures") as error:
        load_pictures(images)
    assert all(fragment in str(error.value) for fragment in fragments), error.value


@pytest.mark.parametrize("names", [["a", "b"], "abcde"])
def test_names_must_match_picture_count(names):
    with pytest.raises(UserInputError, match=r"names must .* \(5,\), not \("):
        load_pictures(GREY, names=names)


def test_names_require_pictures():
    app_state = url_codec.parse_url_strict("tab=hopfield", Context())
    with pytest.raises(UserInputError, match="names must be given together with pictures"):
        app_state.tab.arrays[0].load(app_state.state, app_state.context, {"names": ["a"]})


@pytest.mark.parametrize(("mode", "dtype"), [("L", np.uint8), ("I;16", np.uint16), ("F", "f4")])
def test_large_pil_image_is_cropped_to_central_square(mode, dtype):
    halves = np.full((300, 500), 128, dtype)
    halves[:, 80:250], halves[:, 250:420] = 0, 255
    image = Image.fromarray(halves)
    ((_, pixels),) = pictures.get_user_pictures(load_pictures(image).context)
    assert (image.mode, pixels.shape) == (mode, (128, 128, 1))
    assert (pixels[:, :62].max(), pixels[:, 66:].min()) == (0, 255)


@pytest.mark.slow
@pytest.mark.parametrize("tab", ["attention", "sdm"])
def test_tiny_pictures_cross_bridges(tab):
    app_state = load_pictures(DIGITS)
    app_state = cross_bridge(
        app_state, next(bridge for bridge in app_state.view.bridges if bridge.to == tab)
    )
    assert app_state.context.store[f"{tab}/memories"]["pictures"].shape == (10, 16, 16)
    assert compute_result(app_state).summary
    assert not app_state.notices
