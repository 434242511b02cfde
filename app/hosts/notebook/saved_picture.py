"""The picture that a saved notebook shows instead of a figure when it has no kernel."""

import base64
import contextlib
from collections.abc import Callable
from typing import Any

from gibbslab.core.errors import UserInputError

from ...engine.app_state import AppState
from ...state.results import Result
from .environment import get_install_hint

_LABEL = "A saved picture of a Gibbs Lab figure. Run the cell to make it live."


class SavedPicture:
    """A separate output, which the live figure updates, and hides by its CSS class."""

    def __init__(
        self, css_class: str, app_state: AppState, get_result: Callable[[], Result], theme: str
    ) -> None:
        from IPython.display import display

        from ...rendering.stills import render_still

        self._css_class, self._hint, png = css_class, get_install_hint(), ""
        # A notebook that is run with no browser gets only this first picture.
        with contextlib.suppress(UserInputError):
            png = base64.b64encode(render_still(app_state, get_result(), "png", theme)).decode()
        self._output: Any = display(self._to_mime_bundle(png), raw=True, display_id=True)

    def update_image(self, png: str) -> None:
        """`png` is in base64."""
        base64.b64decode(png, validate=True)
        self._output.update(self._to_mime_bundle(png), raw=True)

    def _to_mime_bundle(self, png: str) -> dict[str, str]:
        source = f"data:image/png;base64,{png}"
        picture = f'<img class="{self._css_class}" alt="{_LABEL}" title="{_LABEL}" src="{source}">'
        hint = f'<p class="{self._css_class}">{self._hint}</p>' if self._hint else ""
        return {"text/html": hint + (picture if png else "")}
