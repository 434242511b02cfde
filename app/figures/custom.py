"""The tables and pixels of a user's simulation, for files that cannot run it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..live.custom_frames import decode_custom_frame
from ..simulations.pictures import MAX_COORDINATE, Picture
from .theme import THEMES, Theme

PICTURE_SIDE = 512
MAX_ASPECT = 8  # a narrower grid is stretched, as on the page
_POINT_MARGIN = 0.04  # of the side, as on the page


def render_picture(picture: Picture, theme: Theme) -> NDArray[np.uint8]:
    """Return RGB pixels, with about `PICTURE_SIDE` along the longer side."""
    values = picture.values
    if picture.kind == "points":
        return _render_points(values, theme.sample_rgb(picture.ramp))
    if picture.kind == "grid":
        values = theme.sample_rgb(picture.ramp, picture.colour_count)[values]
    longest = max(values.shape[:2])
    for axis, length in enumerate(values.shape[:2]):
        stretch = max(1, longest // (MAX_ASPECT * length))
        values = values.repeat(max(1, PICTURE_SIDE // longest) * stretch, axis)
    return values


def _render_points(points: NDArray[Any], palette: NDArray[np.uint8]) -> NDArray[np.uint8]:
    radius = round(PICTURE_SIDE * np.clip(0.16 / np.sqrt(max(len(points), 1)), 0.003, 0.014))
    fractions = _POINT_MARGIN + (1 - 2 * _POINT_MARGIN) * points[:, :2] / MAX_COORDINATE
    x, y = (fractions * PICTURE_SIDE).astype(int).T
    dy, dx = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    dy, dx = (offsets[np.hypot(dy, dx) <= radius + 0.3] for offsets in (dy, dx))
    indices = np.zeros((PICTURE_SIDE, PICTURE_SIDE), np.uint8)
    np.maximum.at(indices, (y[:, None] + dy, x[:, None] + dx), points[:, 2:].astype(np.uint8))
    return palette[indices[::-1]]


def render_custom_frames(frames: list[bytes]) -> list[NDArray[np.uint8]]:
    """Return the frames that have the shape of the first, as a GIF requires."""
    images = [render_picture(decode_custom_frame(f).picture, THEMES["light"]) for f in frames]
    return [image for image in images if image.shape == images[0].shape]


def describe_scale(picture: Picture) -> str:
    """Return the legend as text, for a still."""
    names = {"wash": "pale", "state": "green", "entropy": "orange", "energy": "blue"}
    names |= {"weight": "purple", "muted": "dark grey", "ink": "ink", "faint": "grey"}
    if picture.kind == "points":
        return "Both axes run from {} to {}.".format(*picture.labels)
    ramp = picture.ramp if picture.colour_count < 256 else (picture.ramp[0], picture.ramp[-1])
    pairs = zip(picture.labels, ramp, strict=False)
    return ", ".join(f"{label} is {names[token]}" for label, token in pairs) + "." * bool(ramp)
