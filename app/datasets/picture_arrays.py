"""Conversion of a user's arrays or PIL images to the stored picture format."""

import math
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError
from gibbslab.core.hopfield.images import composite_on_background

from .pictures import MAX_PICTURES, MAX_SIDE, MIN_SIDE, Pixels, resize_picture
from .user_arrays import convert_to_array

_CHANNEL_COUNTS = (1, 3, 4)
_ACCEPTED_FORMATS = (
    "a stack of shape (M, height, width) or (M, height, width, 3 or 4), "
    "rows of shape (M, side²), or a list of pictures"
)


def convert_pictures(pictures: Any, names: Any = None) -> list[tuple[str, Pixels]]:
    """Return each picture's name and its central square, resized to 16 to 128 pixels a side."""
    squares = [_crop_central_square(picture) for picture in _iter_pictures(pictures)]
    labels = _validate_names(names, len(squares))
    # The value range is inferred per dtype, because a list may mix uint8 with floats in [0, 1].
    value_ranges = {
        dtype: _infer_value_range([square[..., :3] for square in squares if square.dtype == dtype])
        for dtype in {square.dtype for square in squares}
    }
    images = (_reduce_square(square, *value_ranges[square.dtype]) for square in squares)
    return list(zip(labels, images, strict=True))


def _validate_names(names: Any, count: int) -> list[str]:
    if names is None:
        return [f"picture {k + 1}" for k in range(count)]
    array = convert_to_array("names", names)
    if array.shape != (count,):
        raise UserInputError(
            f"names must be a list with one name for each picture, so of shape ({count},), "
            f"not {array.shape}"
        )
    return [str(name) for name in array]


def _iter_pictures(pictures: Any) -> Iterator[NDArray[Any]]:
    """Yield each picture as an array of shape (height, width, channels)."""
    if _is_pil_image(pictures):
        pictures = [pictures]
    if hasattr(pictures, "__array__"):
        pictures = convert_to_array("pictures", pictures)
        _validate_stack(pictures)
    if isinstance(pictures, str | bytes) or not isinstance(pictures, Iterable):
        raise UserInputError(
            f"pictures must be {_ACCEPTED_FORMATS}, not of type {type(pictures).__name__}"
        )
    items = list(islice(pictures, MAX_PICTURES + 1))
    if not 1 <= len(items) <= MAX_PICTURES:
        actual = f"more; try pictures[:{MAX_PICTURES}]" if items else "none"
        raise UserInputError(
            f"pictures must hold from 1 to {MAX_PICTURES:,} pictures, not {actual}"
        )
    for index, item in enumerate(items):
        name = f"pictures[{index}]"
        yield _move_channels_last(name, _convert_to_array(name, item))


def _validate_stack(stack: NDArray[Any]) -> None:
    """Reject an array that is not a stack of pictures, or that could be a single picture."""
    match stack.shape:
        case (_,) if stack.dtype == object:  # such as a DataFrame column of images
            return
        case (count, length) if side := _get_square_side(length):
            if count != length:
                return
            hint = f"for {count} flat pictures, pass pictures.reshape(-1, {side}, {side})"
        case (_, height, width):
            if width not in _CHANNEL_COUNTS or height == width:
                return
            hint = "for grey pictures that narrow, pass list(pictures)"
        case (_, _, _, _):
            return
        case _:
            raise UserInputError(
                f"pictures must be {_ACCEPTED_FORMATS}, not of shape {stack.shape}; "
                "for one picture, pass [pictures]"
            )
    raise UserInputError(
        f"pictures has shape {stack.shape}, which could be one picture or many. "
        f"For one, pass [pictures]; {hint}."
    )


def _get_square_side(length: int) -> int | None:
    side = math.isqrt(length)
    return side if side * side == length else None


def _is_pil_image(picture: Any) -> bool:
    """Check without importing Pillow, which the browser runtime lacks."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(picture, module.Image)


def _convert_to_array(name: str, picture: Any) -> NDArray[Any]:
    if _is_pil_image(picture):
        from PIL import Image, ImageOps

        picture = ImageOps.exif_transpose(picture)
        # Converting 16-bit or floating-point greyscale would clip it at 255.
        picture = picture if picture.mode.startswith(("I", "F")) else picture.convert("RGBA")
        if min(picture.size) > MAX_SIDE:  # resize early to limit peak memory
            picture = ImageOps.fit(picture, (MAX_SIDE, MAX_SIDE), Image.Resampling.HAMMING)
    array = convert_to_array(name, picture)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        invalid_content = (
            "NaN or infinity" if array.dtype.kind == "f" else "text, gaps or other objects"
        )
        raise UserInputError(
            f"{name} must be a PIL image or hold finite real numbers only; "
            f"it has shape {array.shape} and holds {invalid_content}"
        )
    return array


def _move_channels_last(name: str, picture: NDArray[Any]) -> NDArray[Any]:
    match picture.shape:
        case (length,) if length > 1 and (side := _get_square_side(length)):
            return picture.reshape(side, side, 1)
        case (height, width) if min(height, width) > 1:
            return picture[..., None]
        case (first, middle, last) if (
            first in _CHANNEL_COUNTS and last in _CHANNEL_COUNTS and first != middle
        ):
            raise UserInputError(
                f"{name} has shape {picture.shape}, so its channels could be first or last; "
                "pass it with the channels last and with equal height and width"
            )
        case (height, width, channels) if channels in _CHANNEL_COUNTS and min(height, width) > 1:
            return picture
        case (channels, height, width) if channels in _CHANNEL_COUNTS and min(height, width) > 1:
            return np.moveaxis(picture, 0, -1)
    raise UserInputError(
        f"{name} must have shape (height, width), (height, width, 3 or 4) or (side²,), with at "
        f"least 2 pixels a side, not {picture.shape}. Give pictures as {_ACCEPTED_FORMATS}."
    )


def _crop_central_square(picture: NDArray[Any]) -> NDArray[Any]:
    side = min(picture.shape[:2])
    top, left = ((length - side) // 2 for length in picture.shape[:2])
    return picture[top : top + side, left : left + side]


def _infer_value_range(pictures: list[NDArray[Any]]) -> tuple[float, float]:
    """Return (0, 1) or (0, 255) if the values fit and are not too dark, otherwise (min, max)."""
    low, high = min(float(p.min()) for p in pictures), max(float(p.max()) for p in pictures)
    for white in (1, 255):
        if low >= 0 and white / 4 < high <= white:
            return 0, white
    return low, high


def _reduce_square(square: NDArray[Any], black: float, white: float) -> Pixels:
    levels = (square[..., :3].astype(float) - black) / (white - black or 1)
    if square.shape[-1] == 4:
        alpha = square[..., 3:].astype(float).clip(0)
        max_alpha = 1 if alpha.max() <= 1 else max(255, alpha.max())
        levels = composite_on_background(levels, alpha / max_alpha)
    # Upscaling by pixel repetition keeps edges sharp and overlaps exact.
    repeats = math.ceil(MIN_SIDE / len(square))
    pixels = np.rint(255 * levels).astype(np.uint8).repeat(repeats, 0).repeat(repeats, 1)
    return resize_picture(pixels, min(len(pixels), MAX_SIDE))
