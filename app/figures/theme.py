"""The design tokens, as Python values and as CSS variables."""

import tomllib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gibbslab.assets import ASSETS

FONT = "Gibbs Sans, system-ui, sans-serif"
_DASHES = {"exact": (), "approximate": (3, 2.5), "guide": (1, 2)}  # in line widths
Ramp = str | tuple[str, ...]  # tokens to interpolate; a single one starts from the token "wash"


@dataclass(frozen=True)
class Theme:
    colours: dict[str, str]
    sizes: dict[str, float]

    def sample_rgb(self, ramp: Ramp, count: int = 256) -> NDArray[np.uint8]:
        """Return `count` colours along `ramp`, with shape (count, 3)."""
        tokens = ("wash", ramp) if isinstance(ramp, str) else ramp
        anchors = np.array([list(bytes.fromhex(self.colours[token][1:])) for token in tokens])
        positions = np.linspace(0, len(tokens) - 1, count)
        channels = [np.interp(positions, np.arange(len(tokens)), channel) for channel in anchors.T]
        return np.rint(channels).T.astype(np.uint8)

    def get_dash_pattern(self, style: str) -> str:
        """Return Bokeh's dash pattern for the style exact, approximate or guide."""
        return " ".join(str(round(part * self.sizes["line"])) for part in _DASHES[style]) or "solid"

    def get_palette(self, ramp: Ramp, count: int = 256) -> list[str]:
        return [f"#{colour.tobytes().hex()}" for colour in self.sample_rgb(ramp, count)]


def _load_themes() -> dict[str, Theme]:
    tokens = tomllib.loads((ASSETS / "tokens.toml").read_text("utf-8"))
    light = tokens["light"]
    return {
        name: Theme(*(light[part] | overrides.get(part, {}) for part in ("colours", "sizes")))
        for name, overrides in tokens.items()
    }


THEMES = _load_themes()


def get_css_variables() -> str:
    rules = []
    for name, theme in THEMES.items():
        values = [f"--{token}:{colour}" for token, colour in theme.colours.items()]
        values += [f"--{token}:{size}px" for token, size in theme.sizes.items()]
        selector = ":root" if name == "light" else f":root[data-theme={name}]"
        rules.append(f"{selector}{{{';'.join(values)}}}")
    return "\n".join(rules)
