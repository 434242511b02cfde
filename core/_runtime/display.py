"""Text and notebook HTML representations of core objects."""

import base64
import html
import io
import math
import tomllib

import numpy as np
from numpy.typing import NDArray

from gibbslab.assets import ASSETS

TARGET_SIDE_PIXELS = 256  # a smaller image is upscaled towards this size
STRIP_SHAPE_PIXELS = 24, 512  # target (height, width) of a strip
MAX_SIDE_PIXELS = 1024  # a larger image is downsampled by averaging


def format_repr(instance: object, **fields: object) -> str:
    """Return a `repr` such as <DenseHopfield patterns=8 neurons=64 degree=3>."""
    items = (f"{k}={v:.6g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in fields.items())
    return f"<{type(instance).__name__} {' '.join(items)}>"


def render_image_html(
    intensities: NDArray, caption: str, low_token: str = "ink", high_token: str = "paper"
) -> str:
    """Render a captioned image. Intensities 0 to 1 interpolate between two colour tokens."""
    from PIL import Image, ImageOps

    colours = tomllib.loads((ASSETS / "tokens.toml").read_text("utf-8"))["light"]["colours"]
    grey_image = Image.fromarray(np.rint(np.float32(255) * intensities).astype(np.uint8))
    grey_image = grey_image.reduce(
        (
            math.ceil(grey_image.width / MAX_SIDE_PIXELS),
            math.ceil(grey_image.height / MAX_SIDE_PIXELS),
        )
    )
    image = ImageOps.colorize(grey_image, colours[low_token], colours[high_token])
    ImageOps.expand(image, 1, colours["faint"]).save(png := io.BytesIO(), "PNG")
    data, label = base64.b64encode(png.getvalue()).decode(), html.escape(caption)
    return f'<div><img src="data:image/png;base64,{data}" alt="{label}"><br>{label}</div>'


def render_recall_html(
    cue: NDArray, result: NDArray, outcome: str, value_range: tuple[int, int] | None
) -> str:
    """Render `cue` and `result` as adjacent squares, or as aligned strips if not square.

    `value_range` holds the values drawn dark and light. With None, each image uses its own range.
    """
    side = math.isqrt(len(cue))
    is_square = side * side == len(cue)
    images = []
    for vector, caption in (cue, "Cue"), (result, f"Result, {outcome}"):
        low, high = value_range or (vector.min(), vector.max())
        intensities = (vector - low) / (high - low) if high > low else np.full(len(vector), 0.5)
        if is_square:
            intensities, zoom = (
                intensities.reshape(side, side),
                (max(1, TARGET_SIDE_PIXELS // side),) * 2,
            )
        else:
            intensities, zoom = (
                intensities[None],
                (STRIP_SHAPE_PIXELS[0], max(1, STRIP_SHAPE_PIXELS[1] // len(cue))),
            )
        images.append(render_image_html(intensities.repeat(zoom[0], 0).repeat(zoom[1], 1), caption))
    flex_flow = "row wrap" if is_square else "column"
    return f'<div style="display:flex;flex-flow:{flex_flow};gap:1em">{"".join(images)}</div>'
