"""A lesson as one HTML file: its text, and a recording of each of its figures."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from ..engine import transitions, url_codec
from ..lessons import Lesson, Scene
from ..lessons.parser import prefix_errors
from ..rendering import web_assets
from ..state import serialization
from ..state.context import Context
from .archive import Archive
from .page import record_sweep
from .slider_sweep import SliderSweep

_MAX_TOTAL_BYTES, _MAX_FIGURE_BYTES = 8_000_000, 500_000  # of the archives


def write_article(lesson: Lesson, theme: str, report_progress: Callable[[str], None]) -> bytes:
    figure_count = sum(1 + bool(scene.run) for scene in lesson.scenes)
    max_bytes = min(_MAX_TOTAL_BYTES / figure_count, _MAX_FIGURE_BYTES)
    recordings = []
    for number, scene in enumerate(lesson.scenes, 1):
        report_progress(f"Computing scene {number} of {len(lesson.scenes)}")
        with prefix_errors(f"scene {number} ({scene.prose['title']})"):
            recordings.append(list(_iter_recordings(scene, theme, max_bytes)))
    return web_assets.render_template(
        "handout.html",
        title=lesson.title,
        theme=theme,
        styles=web_assets.get_page_styles(web_assets.get_font_data_url),
        libraries=web_assets.escape_script(web_assets.join_libraries(with_panel=False)),
        script=web_assets.escape_script(web_assets.read_embedding_bundle("handout")),
        lesson=serialization.dump_json(serialization.to_json_value(asdict(lesson))),
        recordings=serialization.dump_json(recordings),
    ).encode()


def _iter_recordings(scene: Scene, theme: str, max_bytes: float) -> Iterator[dict[str, Any]]:
    """Yield the scene's initial figure, the one after its experiment, and one for each move."""
    for link in filter(None, (scene.link, scene.run)):
        archive = record_sweep(
            SliderSweep(url_codec.parse_url_strict(link, Context())), theme, max_bytes
        )
        yield {"link": link, "archive": base64.b64encode(archive.to_bytes()).decode()}
    for values in scene.moves.values():
        app = url_codec.parse_url_strict(scene.link, Context())
        sweep = SliderSweep(transitions.set_from_control(app, values))
        archive = Archive(sweep)
        archive.add_sample(sweep.current_value, sweep.initial_result)
        text = base64.b64encode(archive.to_bytes()).decode()
        yield {"move": serialization.to_json_value(values), "archive": text}
