"""Image decoding and animations work without the libraries that Pyodide lacks."""

import io
import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from gibbslab.app.datasets import pictures
from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context
from gibbslab.app.tabs.hopfield import cues
from gibbslab.core.errors import UserInputError


def create_rgba_square(kind, side):
    rgba = np.random.default_rng(side).integers(0, 256, (side, side, 4), np.uint8)
    if kind != "translucent":
        rgba[..., 3] = 255
    if kind == "grey":
        rgba[..., :3] = rgba[..., :1]
    if kind == "white logo":  # transparent pixels are red, which must not be visible
        rgba[:] = 255, 0, 0, 0
        rgba[: side // 2 + 1] = 255
    return rgba


@pytest.mark.parametrize("side", [128, 300, 512])
@pytest.mark.parametrize("kind", ["colour", "grey", "translucent", "white logo"])
def test_reduce_pixels_matches_reduce_picture(kind, side):
    rgba, file = create_rgba_square(kind, side), io.BytesIO()
    Image.fromarray(rgba).save(file, "PNG")
    reduced, expected = pictures.reduce_pixels(rgba), pictures.reduce_picture(file.getvalue())
    assert reduced.shape == expected.shape
    assert np.abs(reduced.astype(int) - expected).max() <= (kind in ("translucent", "white logo"))


def test_one_decoded_pixel_fills_the_picture():
    reduced = pictures.reduce_pixels(np.array([[[9, 9, 9, 255]]], np.uint8))
    np.testing.assert_array_equal(reduced, np.full((128, 128, 1), 9))


@pytest.mark.parametrize("shape", [(4, 4), (4, 4, 3), (4, 5, 4), (0, 0, 4)])
def test_decoded_pixels_must_be_a_square_of_rgba(shape):
    with pytest.raises(UserInputError, match="of shape"):
        pictures.reduce_pixels(np.zeros(shape, np.uint8))


ANIMATION_SCRIPT = """
import json, sys, zlib
sys.modules.update(PIL=None, matplotlib=None, holoviews=None)
from gibbslab.app.engine import url_codec
from gibbslab.app.export import export_view
from gibbslab.app.state.context import Context

for tab in ("attention", "lattice&size=32"):
    app_state = url_codec.parse_url_strict(f"tab={tab}&caption=Hello", Context())
    lines = zlib.decompress(export_view(app_state, "animation").content).splitlines()
    view = json.loads(lines[-1])["view"]
    assert view["caption"] == "Hello"
    assert len(view["frames"] or view["labels"]) == len(view["durations"]) > 5
"""


@pytest.mark.slow
def test_animation_archive_needs_neither_pillow_nor_matplotlib():
    subprocess.run([sys.executable, "-c", ANIMATION_SCRIPT], check=True)


def test_brush_paints_pixels_within_its_radius_of_the_path():
    app_state = url_codec.parse_url_strict("tab=hopfield", Context())
    path = np.array([[-0.2, 0.1], [0.5, 0.3], [0.5, 0.3], [0.6, 0.99]])
    update = cues.paint_stroke(app_state.state, app_state.context, SimpleNamespace(path=path))
    path_samples = np.vstack([np.linspace(a, b, 300) for a, b in pairwise(path)])
    centres = (np.indices((128, 128)).T + 0.5) / 128
    signed_distance = KDTree(path_samples).query(centres)[0] - cues.BRUSH_RADIUS
    is_painted = update.store["hopfield/brush"]["pixels"] == 0
    assert is_painted[signed_distance < 0].all()
    assert not is_painted[signed_distance > 1e-4].any()
