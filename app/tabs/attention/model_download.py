"""The notice and download controls for a model that is not downloaded."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ...datasets.models import BundledModel, Model
from ...view_api import Action, Context, FigureBuilder, Node, Result, State, StateUpdate

DOWNLOAD_PANES = ("missing", "download", "cancel")


def is_model_available(model: Model, context: Context) -> bool:
    """Return whether `model` is downloaded or downloadable, which a text input requires."""
    return model.is_downloaded or model.can_download(context.host)


def build_download_panes[S: State](builder: FigureBuilder, get_model: Callable[[S], Model]) -> Node:
    def start_download(state: S, context: Context) -> StateUpdate:
        get_model(state).start_download()
        return StateUpdate()

    def cancel_download(state: S, context: Context) -> StateUpdate:
        get_model(state).cancel_download()
        return StateUpdate()

    def can_download(state: S, context: Context) -> bool:
        return get_model(state).can_download(context.host)

    download = Action(
        "download",
        lambda s, c: f"Download ({get_model(s).megabytes} MB)",
        start_download,
        can_download,
    )
    return builder.create_row(
        builder.create_note("missing"),
        builder.create_controls("download", download),
        builder.create_controls(
            "cancel", Action("cancel", "Cancel", cancel_download, can_download)
        ),
        weights=[2.6, 1, 1],
    )


def add_download_status(
    model: Model,
    context: Context,
    iter_results: Callable[[], Iterator[Result]],
    is_required: bool,
    subject: str = "Your own text",
) -> Iterator[Result]:
    """Yield from `iter_results()`, adding download progress or a note that `model` is missing.

    A static site omits the note unless `is_required` is true, to keep embedded figures compact.
    """

    def add_note(result: Result, note: str, button: str) -> Result:
        visible_panes = (
            ["missing", button if model.can_download(context.host) else ""] if note else []
        )
        hidden_panes = [
            *result.hidden,
            *(pane for pane in DOWNLOAD_PANES if pane not in visible_panes),
        ]
        return replace(
            result, tables={**result.tables, "missing": {"text": [note]}}, hidden=hidden_panes
        )

    placeholder = None
    for progress in model.iter_download_progress():
        placeholder = placeholder or next(iter_results())
        note = f"Downloading {model.name}: {progress:.0%} of {model.megabytes} MB."
        yield replace(add_note(placeholder, note, "cancel"), progress=progress, notices=())
    note = ""
    if (
        context.host.is_interactive
        and not model.is_downloaded
        and (is_required or not isinstance(model, BundledModel))
    ):
        note = f"{subject} needs the model. {model.get_download_instructions(context.host)}"
        if model.download_error and model.can_download(context.host):
            note = f"The download failed: {model.download_error}."
    for result in iter_results():
        is_empty = not result.tables and not model.download_error
        yield add_note(result, result.summary if is_empty else note, "download")
