"""Tests of the solvers, special functions and filters against SciPy and Pillow."""

import math
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, optimize, special

from gibbslab.core._numerics import solvers
from gibbslab.core._numerics.resampling import resample_image
from gibbslab.core.errors import UserInputError
from gibbslab.core.lattice.counting import compute_mean_field_levels

FUNCTIONS = [
    lambda x: math.tanh(3 * x) - 0.4,
    lambda x: math.exp(9 * x) - 2,
    lambda x: math.copysign(abs(x - 0.7) ** 0.3, x - 0.7),
    lambda x: 1.0 if x > 0.123 else -1.0,
    lambda x: math.cos(2 * x) - x,
    lambda x: x,
]


def record_calls(function):
    arguments = []
    return arguments, lambda x: arguments.append(x) or function(x)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_find_root_matches_brentq_with_no_more_evaluations(function):
    (actual_calls, f), (scipy_calls, g) = record_calls(function), record_calls(function)
    expected = optimize.brentq(g, 0, 1, xtol=1e-12)
    assert solvers.find_root(f, 0, 1, 1e-12) == pytest.approx(expected, abs=1e-12)
    assert len(actual_calls) <= len(scipy_calls)


@pytest.mark.parametrize("function", [math.exp, lambda x: math.nan])
def test_find_root_requires_sign_change(function):
    with pytest.raises(UserInputError, match="change sign"):
        solvers.find_root(function, 0, 1, 1e-12)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-9])
@pytest.mark.parametrize("function", [*FUNCTIONS, lambda x: 2 + math.sin(40 * x) + x])
def test_minimize_scalar_evaluates_same_points_as_scipy(function, tolerance):
    (actual_calls, f), (scipy_calls, g) = (
        record_calls(lambda x: function(x) ** 2) for _ in range(2)
    )
    expected = optimize.minimize_scalar(g, bounds=(0, 1), options={"xatol": tolerance})
    assert solvers.minimize_scalar(f, 0, 1, tolerance) == pytest.approx(
        (expected.x, expected.fun), abs=1e-14
    )
    assert actual_calls == pytest.approx(scipy_calls, abs=1e-14)


def test_normal_functions_are_accurate_in_tails():
    z = np.linspace(-37, 9, 600).reshape(20, 30)
    np.testing.assert_allclose(solvers.erf(z), special.erf(z), rtol=1e-14)
    np.testing.assert_allclose(solvers.normal_cdf(z), special.ndtr(z), rtol=1e-12)
    p = np.r_[np.geomspace(1e-300, 0.5, 300), 1 - np.geomspace(1e-15, 0.5, 50)]
    np.testing.assert_allclose(solvers.normal_quantile(p), special.ndtri(p), rtol=1e-14)


@pytest.mark.parametrize("shape", [(3, 84, 84), (1, 3, 20)])
def test_gaussian_blur_matches_scipy(shape):
    mask = np.random.default_rng(0).random(shape) < 0.4
    expected = ndimage.gaussian_filter(1.0 * mask, (0, 1.7, 1.7))
    np.testing.assert_allclose(solvers.apply_gaussian_blur(mask, 1.7), expected, atol=1e-15)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (24, 31), (40, 17)])
@pytest.mark.parametrize("nan_fraction", [0, 0.5, 0.95])
def test_fill_from_nearest_matches_scipy(shape, nan_fraction):
    rng = np.random.default_rng(1)
    grid = np.where(rng.random(shape) < nan_fraction, np.nan, rng.random(shape))
    grid[0, 0] = 2
    _, nearest = ndimage.distance_transform_edt(np.isnan(grid), return_indices=True)
    np.testing.assert_array_equal(solvers.fill_from_nearest(grid), grid[tuple(nearest)])


@pytest.mark.slow
@pytest.mark.parametrize("input_size", [1, 2, 16, 28, 37, 64, 127, 128, 333, 512])
@pytest.mark.parametrize("channels", [1, 3])
def test_resample_image_matches_pillow_exactly(input_size, channels):
    noise = np.random.default_rng(input_size).integers(-99, 355, (input_size, input_size, channels))
    pixels = noise.clip(0, 255).astype(np.uint8)
    image = Image.fromarray(pixels if channels == 3 else pixels[..., 0])
    for output_size in range(1, 129):
        method = Image.Resampling.HAMMING if output_size < input_size else Image.Resampling.BILINEAR
        expected = np.atleast_3d(image.resize((output_size, output_size), method))
        np.testing.assert_array_equal(resample_image(pixels, output_size), expected)


@pytest.mark.parametrize(
    "pixels",
    [np.zeros((4, 4, 1)), *(np.zeros(s, np.uint8) for s in [(4, 5, 1), (0, 0, 1), (4, 4)])],
)
def test_resample_image_requires_square_uint8_array(pixels):
    with pytest.raises(UserInputError, match="pixels must be"):
        resample_image(pixels, 8)


def test_mean_field_levels_do_not_overflow_int32(monkeypatch):
    expected = compute_mean_field_levels(512, -1.9, 1.0, "square").cost
    monkeypatch.setattr(np, "arange", partial(np.arange, dtype=np.int32))
    np.testing.assert_array_equal(
        compute_mean_field_levels(512, -1.9, 1.0, "square").cost, expected
    )
