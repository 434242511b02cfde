"""The mapping from a mark's numbers to colours, shared by every renderer."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .theme import Ramp, Theme


@dataclass(frozen=True)
class Shading:
    """A colour map. `root` applies a square root; `under` is the colour of values below `low`."""

    ramp: Ramp
    low: float = 0
    high: float = 1
    root: bool = False
    under: str | None = None

    def get_palette(self, theme: Theme) -> list[str]:
        shades = theme.get_palette(self.ramp)
        steps = range(1024) if self.root else ()
        return [shades[round(255 * math.sqrt(step / 1023))] for step in steps] or shades

    def map_to_rgb(self, values: ArrayLike, theme: Theme) -> NDArray[np.uint8]:
        """Return the colours of Bokeh's linear mapper. NaN gets the background colour."""
        palette = self.get_palette(theme)
        under = theme.colours[self.under] if self.under else palette[0]
        colours = "".join([*palette, under, theme.colours["paper"]]).replace("#", "")
        level = (np.asarray(values, float) - self.low) / (self.high - self.low)
        inside = np.clip(np.nan_to_num(level) * len(palette), 0, len(palette) - 1).astype(int)
        index = np.select([np.isnan(level), level < 0], [-1, -2], inside)
        return np.frombuffer(bytes.fromhex(colours), np.uint8).reshape(-1, 3)[index]
