"""The memory's contents: a built-in set, random patterns, or uploaded or imported pictures."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gibbslab.core import PictureAddresses, StoredPatterns
from gibbslab.core.sdm.bits import Bits

from ....datasets import pictures
from ....view_api import Context, PointerEvent, StateUpdate
from ..patterns import IMPORTED_ENTRY, binarize_pictures, get_user_pictures
from .state import MEMORY_BITS, MemoryState

IMAGE_SIZE = 64
RANDOM_SHAPE = (25, 40)  # display shape of a random pattern's 1000 bits
GALLERY_PAGE_SIZE = 27


@dataclass(frozen=True, eq=False)
class Contents:
    names: Sequence[str]
    patterns: Bits
    shape: tuple[int, int]
    compute_addresses: Callable[[Bits], Bits]
    is_sequence: bool

    @cached_property
    def addresses(self) -> Bits:
        return self.compute_addresses(self.patterns)

    @cached_property
    def pointers(self) -> Bits:
        return self.get_successors(self.patterns)

    @cached_property
    def stored_patterns(self) -> StoredPatterns:
        return StoredPatterns(self.addresses, self.pointers)

    @cached_property
    def _cached_address_function(self) -> Callable[[bytes], Bits]:
        compute_addresses = self.compute_addresses
        return lru_cache(256)(lambda bits: compute_addresses(np.frombuffer(bits, np.uint8)))

    def get_address(self, bits: Bits) -> Bits:
        """Return the address of one recall state. Cached, because states recur across radii."""
        return self._cached_address_function(bits.astype(np.uint8).tobytes())

    def get_successors(self, rows: Bits) -> Bits:
        """Return each row's cyclic successor if `is_sequence`, otherwise `rows` unchanged."""
        return np.roll(rows, -1, axis=0) if self.is_sequence else rows

    def get_target_index(self, start: int, read_count: int) -> int:
        """Return the index of the pattern expected after `read_count` reads from `start`."""
        return (start + read_count * self.is_sequence) % len(self.patterns)

    def to_image(self, bits: Bits) -> Bits:
        return bits.reshape(self.shape) * np.uint8(255)


def get_contents_key(state: MemoryState, context: Context) -> Hashable:
    version = (
        state.stored
        if state.is_builtin
        else context.store.get_version(pictures.USER_PICTURE_PREFIX)
        + context.store.get_version(IMPORTED_ENTRY)
    )
    return state.set, version, state.addressing, state.sequence


def get_contents(state: MemoryState, context: Context) -> Contents:
    context.progress.report_status(
        f"Finding addresses for {state.count_patterns(context):,} patterns"
    )
    if state.is_builtin:
        return _load_builtin_contents(state.set, state.stored, state.addressing, state.sequence)

    def build_contents() -> Contents:
        picture_set = pictures.stack_pictures(get_user_pictures(state, context), IMAGE_SIZE)
        return _create_contents(picture_set, state.addressing, state.sequence)

    return context.cache.get_or_compute(
        "sdm contents", get_contents_key(state, context), build_contents
    )


def get_gallery_page(state: MemoryState, context: Context) -> range:
    """Return the pattern indices on the gallery page that contains the selected pattern."""
    start = state.pattern // GALLERY_PAGE_SIZE * GALLERY_PAGE_SIZE
    return range(start, min(start + GALLERY_PAGE_SIZE, state.count_patterns(context)))


def select_pattern(state: MemoryState, context: Context, event: PointerEvent) -> StateUpdate:
    page = get_gallery_page(state, context)
    return StateUpdate({"pattern": page[min(event.index, len(page) - 1)], "step": -1})


def remove_picture(state: MemoryState, context: Context, event: PointerEvent) -> StateUpdate:
    keys = context.store.list_names(pictures.USER_PICTURE_PREFIX)
    if event.key not in keys:
        return StateUpdate()
    index = keys.index(event.key)
    selected_index = min(state.pattern - (index < state.pattern), len(keys) - 2)
    name = pictures.disambiguate_names(name for name, _ in pictures.get_user_pictures(context))[
        index
    ]
    return replace(
        pictures.create_removal_update(context, event.key, name),
        settings={"pattern": max(selected_index, 0)},
    )


def add_picture(
    state: MemoryState, context: Context, name: str, pixels: pictures.Pixels
) -> StateUpdate:
    entry = pictures.create_user_entry(context, name, pixels)
    return StateUpdate(
        {
            "set": "own",
            "pattern": len(context.store.list_names(pictures.USER_PICTURE_PREFIX)),
            "step": -1,
        },
        entry,
    )


def receive_memories(state: MemoryState, context: Context) -> StateUpdate:
    settings = {
        "set": "hopfield",
        "pattern": int(context.store[IMPORTED_ENTRY]["selected"]),
        "noise": 0,
    }
    return StateUpdate(settings | {"sequence": False, "step": -1}, view="memory")


@lru_cache(maxsize=4)
def _load_builtin_contents(name: str, count: int, addressing: str, is_sequence: bool) -> Contents:
    if name != "random":
        return _create_contents(
            pictures.load_builtin_pictures(name, IMAGE_SIZE, count), addressing, is_sequence
        )
    patterns = np.random.default_rng(MEMORY_BITS).integers(0, 2, (count, MEMORY_BITS), np.uint8)
    names = [f"pattern {index}" for index in range(count)]
    return Contents(names, patterns, RANDOM_SHAPE, np.asarray, is_sequence)


def _create_contents(
    picture_set: pictures.Pictures, addressing: str, is_sequence: bool
) -> Contents:
    patterns = binarize_pictures(picture_set)
    compute_addresses = PictureAddresses(patterns, MEMORY_BITS, addressing)
    return Contents(
        picture_set.names, patterns, (IMAGE_SIZE, IMAGE_SIZE), compute_addresses, is_sequence
    )
