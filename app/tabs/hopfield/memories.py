"""The gallery's pictures and the networks that store them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import ClassicalHopfield, DenseHopfield, ModernHopfield

from ...datasets import pictures
from ...datasets.pictures import USER_PICTURE_PREFIX, Pictures, Pixels
from ...view_api import Context, Table, TemperatureUndefined
from .gallery import GalleryState, get_builtin_indices

RULE_LABELS = {"hebb": "Hebb", "pseudoinverse": "Pseudoinverse"}
_NEAR_DUPLICATE_SEPARATION = 0.02  # at this separation, β₀ is about 50 times its usual value
_MAX_NOTICES = 3
MAX_FLOAT64_ELEMENTS = 4_200_000  # about 1,000 grey pictures at 64²; larger sets use float32
NO_MEMORIES_MESSAGE = "Nothing is stored. The network needs a picture that is not one flat colour."


@dataclass(frozen=True, eq=False)
class MemorySet:
    """A gallery and its lazily created networks. Built-in pictures precede user pictures."""

    gallery: Pictures
    builtin_count: int
    excluded_index: int | None
    normalise: bool

    @cached_property
    def stored_indices(self) -> NDArray[np.intp]:
        """The gallery index of each memory. Blank pictures are not stored."""
        return np.flatnonzero(
            ~self.gallery.blank_mask & (np.arange(len(self.gallery)) != self.excluded_index)
        )

    @cached_property
    def pictures(self) -> Pictures:
        if len(self.stored_indices) == len(self.gallery):
            return self.gallery
        names = tuple(self.gallery.names[index] for index in self.stored_indices)
        return Pictures(names, self.gallery.pixels[self.stored_indices])

    @cached_property
    def modern(self) -> ModernHopfield:
        dtype = np.float32 if self.pictures.pixels.size > MAX_FLOAT64_ELEMENTS else np.float64
        network = ModernHopfield(self.pictures.to_vectors(dtype), 1.0, self.normalise, dtype=dtype)
        _ = network.recall_beta  # cached now, so that the copies for other β share it
        return network

    @cached_property
    def hebb(self) -> ClassicalHopfield:
        return ClassicalHopfield(self.pictures.spins, "hebb")

    @cached_property
    def pseudoinverse(self) -> ClassicalHopfield:
        return ClassicalHopfield(self.pictures.spins, "pseudoinverse")

    def get_classical_network(self, rule: str) -> ClassicalHopfield:
        return self.hebb if rule == "hebb" else self.pseudoinverse

    def create_dense_network(self, degree: str) -> DenseHopfield:
        return DenseHopfield(self.pictures.spins, np.inf if degree == "inf" else int(degree))

    def find_memory_index(self, index: int) -> int | None:
        """Return the memory index of gallery picture `index`, or None if it is not stored."""
        matches = np.flatnonzero(self.stored_indices == index)
        return int(matches[0]) if len(matches) else None

    @cached_property
    def _gallery_columns(self) -> Table:
        stride = -(-self.gallery.side // 32) if len(self.gallery) > 60 else 1
        return {"image": self.gallery.pixels[:, ::stride, ::stride], "name": self.gallery.names}

    def build_gallery_table(self, keys: list[str], selected_indices: list[int]) -> Table:
        is_selected = np.isin(np.arange(len(self.gallery)), selected_indices)
        return {**self._gallery_columns, "key": keys, "selected": is_selected}

    @cached_property
    def notices(self) -> list[str]:
        names = self.gallery.names
        notices = [
            f"“{names[index]}” is blank, so it has no pattern to recall and is not stored."
            for index in np.flatnonzero(self.gallery.blank_mask)
        ]
        if len(self.stored_indices) and self.builtin_count < len(self.gallery):
            notices += self._describe_duplicates()
        if len(notices) > _MAX_NOTICES + 1:
            return [*notices[:_MAX_NOTICES], "Also: " + " ".join(notices[_MAX_NOTICES:20])]
        return notices

    def _describe_duplicates(self) -> list[str]:
        network, names = self.modern, self.pictures.names
        notices = [
            f"“{names[mu]}” is a duplicate of “{names[original]}”, so the two count as one memory."
            for mu, original in enumerate(network.original_indices)
            if original != mu
        ]
        separations = np.where(network.is_distinct, network.separations, np.inf)
        first, second = np.sort(np.argsort(separations, kind="stable")[:2])[[0, -1]]
        if (
            self.normalise
            and separations[second] < _NEAR_DUPLICATE_SEPARATION
            and self.stored_indices[second] >= self.builtin_count
        ):
            notices.append(
                f"“{names[first]}” and “{names[second]}” are nearly alike, so telling them apart "
                f"takes an inverse temperature β of {network.recall_beta:,.0f}."
            )
        return notices


def _build_gallery(
    set_name: str, indices: tuple[int, ...], side: int, user_pictures: list[tuple[str, Pixels]]
) -> Pictures:
    if not indices:
        return pictures.stack_pictures(user_pictures, side)
    builtin = pictures.load_builtin_pictures(set_name, side, indices[-1] + 1)
    if len(indices) == len(builtin) and not user_pictures:
        return builtin
    return pictures.stack_pictures(
        [*((builtin.names[i], builtin.pixels[i]) for i in indices), *user_pictures], side
    )


def _build_builtin_set(
    set_name: str, indices: tuple[int, ...], side: int, excluded_index: int | None, normalise: bool
) -> MemorySet:
    return MemorySet(
        _build_gallery(set_name, indices, side, []), len(indices), excluded_index, normalise
    )


# Shared by all sessions. The largest sets take hundreds of megabytes, so their cache is small.
_get_small_set, _get_large_set = (
    lru_cache(maxsize=24)(_build_builtin_set),
    lru_cache(maxsize=2)(_build_builtin_set),
)


def get_memory_set(
    state: GalleryState,
    context: Context,
    *,
    include_all: bool = False,
    always_normalise: bool = False,
) -> MemorySet:
    """Return the cached MemorySet for `state`.

    For the "unseen" cue, picture `state.memory` is excluded unless `include_all` is true.
    `always_normalise` overrides `state.normalise`.
    """
    indices = get_builtin_indices(state, context)
    context.progress.report_status(
        f"Storing {len(indices) + len(context.store.list_names(USER_PICTURE_PREFIX)):,} memories",
        0.1,
    )
    excluded_index = state.memory if not include_all and state.cue == "unseen" else None
    normalise = always_normalise or state.normalise
    if not context.store.list_names(USER_PICTURE_PREFIX):
        get_cached_set = (
            _get_small_set if len(indices) * state.size**2 <= 250_000 else _get_large_set
        )
        return get_cached_set(state.set, indices, state.size, excluded_index, normalise)
    cache_key = state.set, indices, state.size, context.store.get_version(USER_PICTURE_PREFIX)
    gallery = context.cache.get_or_compute(
        "hopfield gallery",
        cache_key,
        lambda: _build_gallery(*cache_key[:3], pictures.get_user_pictures(context)),
    )
    return context.cache.get_or_compute(
        "hopfield memories",
        (cache_key, excluded_index, normalise),
        lambda: MemorySet(gallery, len(indices), excluded_index, normalise),
    )


def get_reference_beta(state: GalleryState, context: Context) -> float:
    memory_set = get_memory_set(state, context)
    return get_recall_beta(memory_set.modern if len(memory_set.stored_indices) else None)


def get_recall_beta(network: ModernHopfield | None) -> float:
    """Return the reference β₀ of `network`, or raise if it is undefined."""
    if network is None or network.is_distinct.sum() < 2:
        raise TemperatureUndefined(
            "With fewer than two different memories, the temperature changes nothing."
        )
    if network.recall_beta is None:
        raise TemperatureUndefined(
            "One memory matches another better than itself, so no β recalls them all."
        )
    return network.recall_beta
