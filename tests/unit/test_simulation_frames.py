import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbslab.app.live.custom_frames import CustomFrame, decode_custom_frame, encode_custom_frame
from gibbslab.app.live.frames import downsample_frame
from gibbslab.app.simulations.pictures import PictureConverter
from gibbslab.core import UserInputError


def encode_array(array, value_range=None):
    picture = PictureConverter(value_range).convert_frame(array)
    return encode_custom_frame(CustomFrame("view", 0, 0, picture, {}, {}))


@given(
    st.integers(-300, 300),
    st.integers(1, 8),
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
    st.integers(0, 99),
)
def test_categories_survive_encoding(low, count, shape, seed):
    grid = np.random.default_rng(seed).integers(low, low + count, shape)
    picture = decode_custom_frame(encode_array(grid)).picture
    labels = np.array([int(label.replace("−", "-")) for label in picture.labels])
    np.testing.assert_array_equal(labels[picture.values], grid)
    assert len(set(picture.ramp)) == len(labels)


def test_spins_take_one_bit_each():
    spins = np.random.default_rng(0).choice([-1, 1], (256, 256))
    assert len(encode_array(spins)) < 256**2 / 8 + 300


def test_category_keeps_its_colour_when_others_appear_or_vanish():
    converter, colours = PictureConverter(None), set()
    for grid in ([[2, 2]], [[2, 0]], [[2, -1]], [[2, 2]]):
        picture = converter.convert_frame(grid)
        colours.add(picture.ramp[picture.values[0, 0]])
    assert len(colours) == 1


@pytest.mark.filterwarnings("error")
def test_scale_of_numbers_is_centred_holds_still_and_ignores_nonfinite_values():
    converter = PictureConverter(None)
    picture = converter.convert_frame(np.array([[-0.3, 0, 0.95, np.nan, np.inf]]))
    assert picture.labels == ("−1", "1")
    assert picture.values.tolist() == [[89, 128, 249, 0, 255]]
    assert converter.convert_frame(np.array([0.1, 0.6])).labels == ("−1", "1")
    assert converter.convert_frame(np.array([0.0, 0.019])).labels == ("0", "0.02")


def test_rgb_floats_and_points_are_scaled():
    rgb = decode_custom_frame(encode_array(np.full((2, 3, 4), [1, 0.5, 0, 1]))).picture
    assert rgb.values.tolist() == [[[255, 128, 0]] * 3] * 2
    points = np.array([[1, 0, 1], [0, -1, -1], [np.nan, 0, 0]])
    picture = decode_custom_frame(encode_array(points, (-1, 1))).picture
    assert picture.values.tolist() == [[32768, 0, 64], [65535, 32768, 255]]


def test_subsampled_chequerboard_keeps_both_colours():
    frame = downsample_frame(encode_array(np.indices((256, 256)).sum(0) % 2), 128)
    picture = decode_custom_frame(frame).picture
    assert picture.stride == 3 and picture.values.mean() == 0.5


@pytest.mark.parametrize(
    "state", [{}, 1.5, np.zeros((2, 2, 2)), np.zeros((2, 2), complex), ([1], [])]
)
def test_undrawable_state_asks_for_render_frame(state):
    with pytest.raises(UserInputError, match="Define render_frame"):
        PictureConverter(None).convert_frame(state)
