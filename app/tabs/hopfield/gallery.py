"""Settings that select the gallery's pictures and the source pictures of the cue."""

from ...datasets import pictures
from ...datasets.pictures import MAX_PICTURES, USER_PICTURE_PREFIX
from ...view_api import Choice, Context, Flag, Integer, Numbers, State

_CUE_LABELS = {
    "noise": "Scrambled",
    "mask": "Part hidden",
    "brush": "Painted over",
    "negative": "Negative",
    "blend2": "Blend of two",
    "blend3": "Blend of three",
    "unseen": "Never stored",
    "drawing": "Your drawing",
}
_SET_LABELS = pictures.SET_LABELS | {"own": "Only yours"}


def _get_count_limits(state: GalleryState, context: Context) -> tuple[int, int]:
    return 1, MAX_PICTURES if state.set == "own" else pictures.count_builtin_pictures(state.set)


def _get_index_limits(state: GalleryState, context: Context) -> tuple[int, int]:
    return 0, max(count_pictures(state, context) - 1, 0)


class _PictureIndex(Integer):
    def explain_adjustment(self, requested: int, actual: int, context: Context) -> str:
        return (
            f"This link chose picture {requested + 1}, and there are only {actual + 1} here. "
            "Pictures that its author added stayed in their browser. Pick another, or add your own."
        )


def _create_index_parameter(default: int, label: str) -> Integer:
    return _PictureIndex(
        default, label, 0, MAX_PICTURES - 1, colour="state", get_bounds=_get_index_limits
    )


class GalleryState(State):
    """The settings that determine what the networks store."""

    set = Choice(
        "photos",
        "Set of pictures",
        _SET_LABELS,
        requirements={"own": pictures.USER_PICTURES_REQUIREMENT},
    )
    count = Integer(
        14,
        "Number of pictures stored",
        1,
        MAX_PICTURES,
        log=True,
        get_bounds=_get_count_limits,
        is_visible=lambda state: state.set != "own",
    )
    without = Numbers((), "Shipped pictures removed", 0, 3999, count=(0, 4000))
    size = Integer(
        64,
        "Picture width in pixels",
        pictures.MIN_SIDE,
        pictures.MAX_SIDE,
        stops=(16, 24, 32, 48, 64, 96, 128),
    )
    memory = _create_index_parameter(2, "Chosen memory")
    second = _create_index_parameter(0, "Second memory of a blend")
    third = _create_index_parameter(1, "Third memory of a blend")

    cue = Choice("noise", "Kind of cue", _CUE_LABELS)
    normalise = Flag(True, "Equalise brightness and contrast (modern network)")


def get_picture_id(state: GalleryState, index: int) -> int:
    """Return the ID that `state.without` uses for the built-in picture at `index`."""
    return list(pictures.SET_LABELS).index(state.set) * MAX_PICTURES + index


def get_builtin_indices(state: GalleryState, context: Context) -> tuple[int, ...]:
    """Return the indices of the built-in pictures that are in the gallery.

    User pictures take precedence if the total would exceed MAX_PICTURES.
    """
    if state.set == "own":
        return ()
    removed_ids, first_id = set(state.without), get_picture_id(state, 0)
    count = min(state.count, pictures.count_builtin_pictures(state.set))
    indices = tuple(index for index in range(count) if first_id + index not in removed_ids)
    return indices[: max(MAX_PICTURES - len(context.store.list_names(USER_PICTURE_PREFIX)), 0)]


def get_picture_keys(state: GalleryState, context: Context) -> list[str]:
    """Return a stable key for each gallery picture: its built-in ID or its store entry name."""
    return [
        *(str(get_picture_id(state, index)) for index in get_builtin_indices(state, context)),
        *context.store.list_names(USER_PICTURE_PREFIX),
    ]


def count_pictures(state: GalleryState, context: Context) -> int:
    return len(get_builtin_indices(state, context)) + len(
        context.store.list_names(USER_PICTURE_PREFIX)
    )
