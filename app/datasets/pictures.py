"""The built-in picture sets and the user's pictures, as arrays that any tab can store."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gibbslab.assets import ASSETS, get_data_path
from gibbslab.core import checks, median_spins, read_image
from gibbslab.core._numerics.resampling import resample_image
from gibbslab.core._runtime.threads import yield_control
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError
from gibbslab.core.hopfield.images import LUMA, composite_on_background, decoding_bytes
from gibbslab.core.hopfield.spins import Spins

from ..state.actions import StateUpdate, Upload
from ..state.context import Context
from ..state.formatting import format_count, truncate_middle
from ..state.parameters import DataRequirement
from ..state.store import Entry
from ..state.tab_state import State

Pixels = NDArray[np.uint8]

SET_LABELS = {
    "photos": "Photos",
    "fashion": "Fashion-MNIST",
    "letters": "Letters",
    "random": "Random patterns",
}
MAX_PICTURES = 1000
MIN_SIDE, MAX_SIDE = 16, 128
USER_PICTURE_PREFIX = "pictures/"  # of store entries with `name` and `pixels`
USER_PICTURES_REQUIREMENT = DataRequirement(
    USER_PICTURE_PREFIX, "added pictures", "Add pictures of yours to try the same."
)
_MAX_DECODING_BYTES = 850_000_000  # enough for a 48-megapixel HEIC photo
_BRIDGE_ENTRIES = ("attention/memories", "sdm/memories")  # hold copies, listed in `keys`


@dataclass(frozen=True, eq=False)
class Pictures:
    """Named square pictures of one size. Instances may be shared, so treat them as immutable."""

    names: tuple[str, ...]
    pixels: Pixels  # (M, side, side, channels): 1 channel if all are greyscale, otherwise 3

    def __len__(self) -> int:
        return len(self.names)

    @property
    def side(self) -> int:
        return self.pixels.shape[1]

    def to_vectors(self, dtype: DTypeLike = np.float64) -> Floats:
        """Return shape (M, side² × channels) in [0, 1]: the patterns of a continuous network."""
        return np.divide(self.pixels.reshape(len(self), -1), 255, dtype=dtype)

    @cached_property
    def blank_mask(self) -> NDArray[np.bool_]:
        """Boolean mask of the pictures that have a uniform colour."""
        flat = self.pixels.reshape(len(self), self.side**2, self.pixels.shape[-1])
        return np.array([np.abs(p - p[0].astype(np.int16)).max() <= 1 for p in flat], bool)

    @cached_property
    def spins(self) -> Spins:
        """Binary patterns of ±1, shape (M, side²), each picture thresholded at its median."""
        spins = np.array([median_spins(_flatten_to_grey(picture)) for picture in self.pixels])
        spins.flags.writeable = False
        return spins


def stack_pictures(named_pictures: Iterable[tuple[str, Pixels]], side: int) -> Pictures:
    """Stack square greyscale or RGB pictures of any size, resampled to `side` pixels."""
    side = checks.validate_integer("side", side, MIN_SIDE, MAX_SIDE)
    pairs = [(name, resize_picture(pixels, side)) for name, pixels in named_pictures]
    channels = max((pixels.shape[-1] for _, pixels in pairs), default=1)
    stack = np.empty((len(pairs), side, side, channels), np.uint8)
    for row, (_, pixels) in zip(stack, pairs, strict=True):
        row[:] = pixels
    stack.flags.writeable = False
    return Pictures(disambiguate_names(name for name, _ in pairs), stack)


def disambiguate_names(names: Iterable[str]) -> tuple[str, ...]:
    """Number the names that collide when truncated for a caption: image.jpg, image.jpg (2)."""
    counts, unique_names = Counter[str](), []
    for name in names:
        while counts[truncate_middle(name)]:
            counts[truncate_middle(name)] += 1
            name = f"{name} ({counts[truncate_middle(name)]})"
        counts[truncate_middle(name)] = 1
        unique_names.append(name)
    return tuple(unique_names)


def count_builtin_pictures(name: str) -> int:
    """Return the number of pictures in the built-in set `name`."""
    checks.validate_choice("name", name, SET_LABELS)
    return MAX_PICTURES if name == "random" else len(_load_names()[name])


@lru_cache(maxsize=8)
def load_builtin_pictures(name: str, side: int = 64, count: int = 14) -> Pictures:
    """Load the first `count` pictures of the built-in set `name`, or all if it has fewer."""
    count = min(
        checks.validate_integer("count", count, 0, MAX_PICTURES), count_builtin_pictures(name)
    )
    if name == "random":
        side = checks.validate_integer("side", side, MIN_SIDE, MAX_SIDE)
        return stack_pictures(
            ((f"pattern {k + 1}", generate_random_picture(side, k)) for k in range(count)), side
        )
    return stack_pictures(zip(_load_names()[name][:count], _load_pixels(name), strict=False), side)


def generate_random_picture(side: int, seed: int) -> Pixels:
    """Return a picture whose pixels are black or white with equal probability."""
    return 255 * np.random.default_rng([side, seed]).integers(0, 2, (side, side), np.uint8)


def reduce_picture(data: bytes) -> Pixels:
    """Decode an image file to shape (128, 128, 3), or (128, 128, 1) if it is greyscale."""
    if (required_bytes := decoding_bytes(data)) > _MAX_DECODING_BYTES:
        raise UserInputError(
            f"opening it could take {required_bytes / 1e6:,.0f} MB of memory, over the limit of "
            f"{_MAX_DECODING_BYTES // 10**6} MB; save it smaller, or as a JPEG or PNG"
        )
    return _quantize_picture(read_image(data, MAX_SIDE, colour=True))


def reduce_pixels(rgba: Pixels) -> Pixels:
    """Like `reduce_picture`, for a browser-decoded central square `rgba` of shape (n, n, 4)."""
    if rgba.dtype != np.uint8 or rgba.shape[2:] != (4,):
        raise UserInputError(
            f"rgba must be uint8 of shape (n, n, 4), not {rgba.dtype} of {rgba.shape}"
        )
    # Premultiply by alpha, so that the colours of transparent pixels do not bleed.
    premultiplied = np.rint(rgba[..., :3] * (rgba[..., 3:] / 255)).astype(np.uint8)
    colour, alpha = (
        resample_image(part, MAX_SIDE) / 255 for part in (premultiplied, rgba[..., 3:])
    )
    return _quantize_picture(composite_on_background(colour / np.maximum(alpha, 1 / 255), alpha))


def _quantize_picture(rgb: Floats) -> Pixels:
    return resize_picture(np.rint(255 * rgb).astype(np.uint8), MAX_SIDE)


def create_upload_control[S: State](
    on_upload: Callable[[S, Context, str, Pixels], StateUpdate],
) -> Upload[S]:
    accept = "image/*,.tif,.tiff,.heic,.heif,.hif"  # some systems omit these from image/*
    return Upload(
        "add", "Add pictures", reduce_picture, decoding_bytes, on_upload, accept, multiple=True
    )


def get_user_pictures(context: Context) -> list[tuple[str, Pixels]]:
    """Return the user's (name, pixels) pairs in insertion order, for `stack_pictures`."""
    return [
        (str(context.store[name]["name"]), context.store[name]["pixels"])
        for name in context.store.list_names(USER_PICTURE_PREFIX)
    ]


def create_user_entry(context: Context, name: str, pixels: Pixels) -> dict[str, Entry]:
    """Return the store entry that adds one picture, unless MAX_PICTURES are already stored."""
    if len(context.store.list_names(USER_PICTURE_PREFIX)) >= MAX_PICTURES:
        raise UserInputError(f"at most {MAX_PICTURES:,} pictures can be kept; remove some first")
    return create_user_entries(context, [(name, pixels)])


def create_user_entries(
    context: Context, named_pictures: Iterable[tuple[str, Pixels]]
) -> dict[str, Entry]:
    """Return store entries for `named_pictures`, with keys that sort after the existing ones."""
    keys = context.store.list_names(USER_PICTURE_PREFIX)
    # Timestamp keys order the pictures and prevent collisions between tabs of one browser.
    first_id = max(
        time.time_ns(), int(keys[-1].removeprefix(USER_PICTURE_PREFIX)) + 1 if keys else 0
    )
    return {
        f"{USER_PICTURE_PREFIX}{picture_id}": {"name": name, "pixels": pixels}
        for picture_id, (name, pixels) in enumerate(named_pictures, first_id)
    }


def count_user_pictures(context: Context) -> int:
    """Count the user's pictures, including those left in the browser because the store is full."""
    return len(context.store.list_names(USER_PICTURE_PREFIX)) + sum(
        name.startswith(USER_PICTURE_PREFIX) for name in context.store.rejected_names
    )


def create_removal_update(context: Context, key: str, label: str = "") -> StateUpdate:
    """Return an update that removes the picture stored under `key` and its copies in other tabs.

    If `key` is USER_PICTURE_PREFIX, it removes all of the user's pictures. `label` is the picture's
    name in the gallery, where duplicate file names are numbered.
    """
    if key != USER_PICTURE_PREFIX and key not in context.store.list_names(USER_PICTURE_PREFIX):
        return StateUpdate()
    subject = f"your {format_count(count_user_pictures(context), 'picture')}"
    if key != USER_PICTURE_PREFIX:
        subject = f"“{truncate_middle(label, 40)}”"
    copies = [
        name
        for name in _BRIDGE_ENTRIES
        if name in context.store and _has_picture(context.store[name], key)
    ]
    suffix = ", and the copies carried to other tabs" if copies else ""
    if key == USER_PICTURE_PREFIX:  # other browser tabs may hold copies unknown to this session
        copies += [name for name in _BRIDGE_ENTRIES if name not in context.store]
    return StateUpdate(erased_prefixes=[key, *copies], loss_message=f"Removed {subject}{suffix}.")


def _has_picture(payload: Entry, key: str) -> bool:
    return any(source_key.startswith(key) for source_key in payload.get("keys", [key]))


def _flatten_to_grey(pixels: Pixels) -> Floats:
    yield_control()
    grey = pixels @ LUMA if pixels.shape[-1] == 3 else pixels[..., 0].astype(np.float64)
    return grey.reshape(*grey.shape[:-2], -1)


def resize_picture(pixels: Pixels, side: int) -> Pixels:
    """Resample to shape (side, side, 1) if the picture is greyscale, otherwise (side, side, 3)."""
    yield_control()
    pixels = np.atleast_3d(pixels)
    if all((channel == pixels[..., 0]).all() for channel in pixels.transpose(2, 0, 1)[1:]):
        pixels = pixels[..., :1]
    return np.ascontiguousarray(resample_image(pixels, side))


@cache
def _load_names() -> dict[str, list[str]]:
    return json.loads((ASSETS / "pictures" / "names.json").read_bytes())


@cache
def _load_pixels(name: str) -> Pixels:
    """Decode a set that is delta-encoded across channels and down columns, for compression."""
    with np.load(get_data_path(f"pictures/{name}.npz")) as file:
        levels = file["steps"].cumsum(axis=1, dtype=np.uint8).cumsum(axis=3, dtype=np.uint8)
    return levels.transpose(0, 3, 2, 1)
