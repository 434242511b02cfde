"""The precomputed figures that a reader sees while Python loads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from gibbslab.core.errors import UserInputError

from ..engine import url_codec
from ..engine.app_state import AppState
from ..engine.descriptions import describe_bridges, describe_controls, describe_view
from ..engine.transitions import open_view
from ..export.archive import Archive
from ..export.slider_sweep import SliderSweep
from ..figures.theme import THEMES
from ..state import serialization
from ..state.context import Context
from ..state.results import Result
from ..tabs import TABS
from .output_directory import OutputDirectory

_MAX_SWEEP_BYTES = 220_000  # a sweep is downloaded before Python, and so delays it
_MAX_LATTICE_FRAMES = 16  # a recording is displayed for only a few seconds


class _SiteArchive(Archive):
    def _prepare_result(self, result: Result) -> Result:
        """Keep the summary for figures without a caption, and `numbers` for authors' scripts."""
        if not (recording := result.tables.get("recording")):
            return result
        step = -(-len(recording["frame"]) // _MAX_LATTICE_FRAMES)
        subsampled = {name: column[::step] for name, column in recording.items()}
        subsampled["seconds"] = step * subsampled["seconds"]
        return replace(result, tables={**result.tables, "recording": subsampled})

    def _get_extra_fields(self, app_state: AppState) -> dict[str, Any]:
        return {"link": url_codec.serialize_url(app_state)}


def _iter_initial_states() -> Iterator[tuple[AppState, bool]]:
    """Yield each view as a click opens it, with True, and as its bare link does, with False."""
    for tab in TABS.values():
        for view in tab.views:
            start = url_codec.parse_url_strict("tab=start", Context())
            # The initial settings of a tab's first view persist in its other views.
            yield open_view(open_view(start, tab.id), tab.id, view.id), True
            yield (
                url_codec.parse_url_strict(f"tab={tab.public_id}&view={view.id}", Context()),
                False,
            )


def write_recordings(
    figures: Sequence[AppState], output: OutputDirectory, report_progress: Callable[[str], None]
) -> list[dict[str, Any]]:
    """Return the index of the recordings, in which each tab's first view precedes its others."""
    states: dict[str, tuple[AppState, bool]] = {}
    for app, is_default in [*_iter_initial_states(), *((figure, False) for figure in figures)]:
        states.setdefault(url_codec.serialize_url(app), (app, is_default))
    entries = []
    for number, (link, (app, is_default)) in enumerate(states.items(), 1):
        report_progress(f"Computing figure {number} of {len(states)}")
        keys = url_codec.parse_pairs(link)
        try:
            entries.append({"keys": keys, "isDefault": is_default} | _write_recording(app, output))
        except UserInputError as error:
            if not any(app is figure for figure in figures):
                raise
            report_progress(f"The figure {link[1:]} will show an example at first: {error}")
    return entries


def _write_recording(app: AppState, output: OutputDirectory) -> dict[str, Any]:
    """Write the initial result in each theme, and the slider's sweep in a separate file."""
    sweep, name = SliderSweep(app), f"{app.tab.public_id}-{app.view.id}.bin"
    sweep_archive = _SiteArchive(sweep)
    sweep_archive.add_sweep(_MAX_SWEEP_BYTES)
    controls = describe_controls(app)
    if sweep.name in controls:
        controls[sweep.name] = sweep_archive.describe_slider()
    head = {"controls": serialization.to_json_value(controls), "bridges": describe_bridges(app)}
    initial_files = {}
    for theme in THEMES:
        archive, view = _SiteArchive(sweep), describe_view(app, theme) | {"slider": sweep.name}
        archive.write_lines(serialization.dump_json(head | {"view": view}))
        archive.add_sample(sweep.current_value, sweep.initial_result)
        initial_files[theme] = output.add_hashed_file(name, archive.to_bytes())
    sweep_file = output.add_hashed_file(name, sweep_archive.to_bytes())
    return {"initial": initial_files, "sweep": sweep_file, "slider": sweep.name}
