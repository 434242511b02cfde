"""The selection of a view's panes and controls, with a caption, that makes a figure."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from gibbslab.core.errors import UserInputError

from ..figures.view import View
from ..state.formatting import truncate_middle

SELECTION_KEYS = ("panes", "controls", "caption")
ALL_PANES = ("all",)
MAX_CAPTION_LENGTH = 2000


@dataclass(frozen=True)
class FigureSelection:
    """If `panes` or `controls` is None, the view's defaults apply."""

    panes: tuple[str, ...] | None = None
    controls: tuple[str, ...] | None = None
    caption: str = ""

    def with_key(self, view: View, key: str, text: str) -> FigureSelection:
        """Return a copy with the link key `key` parsed from `text`."""
        panes, controls, caption = self.panes, self.controls, self.caption
        if key == "panes":
            panes = ALL_PANES if text == "all" else _parse_names(key, text, view.panes, "all")
        elif key == "controls":
            allowed = {name.removeprefix("do:"): name for name in reversed(view.named_controls)}
            allowed |= {name: name for name in view.named_controls if name in allowed}
            selected = (
                () if text == "none" else _parse_names(key, text, [*reversed(allowed)], "none")
            )
            controls = tuple(allowed[name] for name in selected)
        elif len(caption := text.encode(errors="replace").decode().strip()) > MAX_CAPTION_LENGTH:
            raise UserInputError(f"caption may have at most {MAX_CAPTION_LENGTH:,} characters")
        return FigureSelection(panes, controls, caption)

    def to_query(self) -> Mapping[str, str]:
        """Return the keys for a link's query. The caption belongs in the fragment."""
        pairs = {"panes": ",".join(self.panes)} if self.panes else {}
        if self.controls is not None:
            names = (name.removeprefix("do:") for name in self.controls)
            pairs["controls"] = ",".join(names) or "none"
        return pairs

    def get_visible_panes(self, view: View) -> tuple[str, ...]:
        """Return the panes' names. The first is the subject, which a phone displays first."""
        all_panes = tuple(dict.fromkeys([*view.default_panes[:1], *view.panes]))
        return (
            all_panes
            if self.panes == ALL_PANES
            else self.panes or (*view.default_panes,) or all_panes
        )

    def get_main_controls(self, view: View) -> tuple[str, ...]:
        if self.controls is not None:
            return self.controls
        return view.get_main_controls(has_details=self.panes == ALL_PANES)

    def get_slider(self, view: View) -> str:
        """Return the first selected setting, or else the view's main slider."""
        return next((name for name in self.controls or () if ":" not in name), view.slider)


def _parse_names(key: str, text: str, allowed: Collection[str], keyword: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    for name in names:
        if name not in allowed:
            raise UserInputError(
                f"{key} must be {keyword}, or some of {', '.join(allowed)}, not "
                f"“{truncate_middle(name, 40)}”"
            )
    return names
