"""One query's weights, drawn on the image whose patches are the keys."""

import numpy as np

from gibbslab.core.checks import Floats

from ...datasets import examples
from ...datasets.patch_image import PatchImage
from ...view_api import (
    Action,
    Context,
    FigureBuilder,
    Plot,
    PointerEvent,
    Result,
    StateUpdate,
    format_percent,
    to_rgba_image,
)
from .attention_input import AttentionInput, load_input
from .state import AttentionState

_MAX_SHADE = 185  # the opacity over a patch of weight 0, out of 255
_PHOTO_SETTINGS = {"model": examples.PHOTO_MODEL, **examples.PHOTO_SELECTION}
_TEXT_SETTINGS = {"model": examples.MODEL, "layer": 3, "head": 1, "query": 10}

TOGGLE_PHOTO = Action[AttentionState](
    "photo",
    lambda s, c: "Back to text" if s.has_example_photo else "See it on a photo",
    lambda s, c: StateUpdate(_TEXT_SETTINGS if s.has_example_photo else _PHOTO_SETTINGS),
    is_visible=lambda s, c: s.source == "text" and not s.has_user_input,
)
SELECT_CLASS_TOKEN = Action[AttentionState](
    "class_token",
    "Look from [CLS]",
    lambda s, c: StateUpdate({"query": 0}),
    is_enabled=lambda s, c: s.query != 0,
)


def _select_patch(state: AttentionState, context: Context, event: PointerEvent) -> StateUpdate:
    inputs = load_input(state, context)
    if not (image := inputs.image) or inputs.heads.query_text:
        return StateUpdate()
    (rows, columns), (height, width) = image.grid, image.pixels.shape[:2]
    row = int(np.clip((1 - event.y / height) * rows, 0, rows - 1))
    column = int(np.clip(event.x / width * columns, 0, columns - 1))
    return StateUpdate({"query": image.offset + row * columns + column})


def build_photo_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "photo", x=None, y=None, equal=True, flush=True, lead=True, aspect=1, hint="Choose a patch"
    )
    plot.add_rgba_image("photo")
    plot.add_rgba_image("shade")
    for colour, width in ("paper", 2.5), ("state", 1.5):
        line_width = width * plot.theme.sizes["line"]
        plot.add_boxes("patch", fill_color=None, line_color=colour, line_width=line_width)
    plot.add_dots("patch_weights", scale=0)
    plot.tables[:] = ["patch_weights"]  # an invisible mark, so that a CSV file has the weights
    plot.on_tap("Choose a patch", _select_patch)
    return plot


def compute_photo_result(
    state: AttentionState, context: Context, inputs: AttentionInput, weights: Floats
) -> Result:
    """`weights` are the selected query's, one for each key."""
    image, query = inputs.image, inputs.get_query_index(state)
    assert isinstance(image, PatchImage)
    (rows, columns), (height, width) = image.grid, image.pixels.shape[:2]
    patch_weights = weights[image.offset :].reshape(image.grid)
    shade = np.zeros((rows, columns, 4), np.uint8)
    shade[..., 3] = _MAX_SHADE * (1 - np.sqrt(patch_weights / (patch_weights.max() or 1)))
    extent = (0, width), (0, height)
    tables = {
        "photo": context.cache.get_or_compute(
            "attention/photo", image, lambda: to_rgba_image(image.pixels, *extent)
        ),
        "shade": to_rgba_image(shade, *extent),
        "patch_weights": {
            "x": (width * (np.arange(columns) + 0.5) / columns)[None].repeat(rows, 0).ravel(),
            "y": (height * (1 - (np.arange(rows) + 0.5) / rows)).repeat(columns),
            "patch": inputs.key_labels[image.offset :],
            "weight": patch_weights.ravel(),
        },
    }
    if query >= image.offset and not inputs.heads.query_text:
        row, column = divmod(query - image.offset, columns)
        tables["patch"] = {
            "left": [width * column / columns],
            "right": [width * (column + 1) / columns],
            "bottom": [height * (1 - (row + 1) / rows)],
            "top": [height * (1 - row / rows)],
        }
    description = (
        "A brighter patch has more weight (√ scale); the brightest has "
        f"{format_percent(patch_weights.max())}."
    )
    if image.offset:
        description += f" Other tokens take {format_percent(weights[: image.offset].sum())}."
    title = f"Where “{inputs.query_labels[query]}” looks: layer {state.layer}, head {state.head}"
    return Result(
        "", tables=tables, titles={"photo": title}, pane_descriptions={"photo": description}
    )
