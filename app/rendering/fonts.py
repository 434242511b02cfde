"""The fonts of a still: the project's own, and installed ones for the characters that it lacks."""

import contextlib
import functools
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FaceFlags, FT2Font

from gibbslab.assets import ASSETS

FONT_DIRECTORY = ASSETS / "web/fonts"
BASE_FAMILIES = ("Gibbs Sans", "DejaVu Sans")  # matplotlib bundles the second, with more glyphs

font_manager.fontManager.ttflist.append(
    font_manager.FontEntry(
        str(FONT_DIRECTORY / "Sans-Regular.ttf"), name=BASE_FAMILIES[0], weight=400
    )
)


@dataclass(frozen=True)
class FontSelection:
    families: tuple[str, ...]
    missing_characters: str
    is_truetype: bool  # otherwise a PDF file can embed the fonts only as Type 3


def select_fonts(content: Any) -> FontSelection:
    """Return the fonts for every string in `content`, which may be nested."""
    missing = {
        character
        for text in _iter_strings(content)
        if not text.isascii()
        for character in text
        if unicodedata.category(character)[0] not in "CZ"
    }
    families, is_truetype = [], True
    for family in _iter_families():
        if family not in BASE_FAMILIES and not missing:
            break
        font = _open_font(family)
        covered = {character for character in missing if font.get_char_index(ord(character))}
        if family in BASE_FAMILIES or (covered and FaceFlags.SCALABLE in font.face_flags):
            families.append(family)
            missing -= covered
            profile = font.get_sfnt_table("maxp")  # version 0.5 has PostScript outlines
            is_truetype &= profile is not None and profile["version"] == (1, 0)
    return FontSelection(tuple(families), "".join(sorted(missing)), is_truetype)


def _iter_families() -> Iterator[str]:
    """Yield sans-serif families first. Last Resort only has placeholders."""
    yield from BASE_FAMILIES
    manager = font_manager.fontManager
    # matplotlib's cached list lacks the fonts that were installed after its first use.
    for path in {*font_manager.findSystemFonts()} - {entry.fname for entry in manager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError, NotImplementedError):
            manager.addfont(path)
    names = {entry.name for entry in manager.ttflist if entry.weight == 400} - {*BASE_FAMILIES}
    ordered = sorted(names, key=lambda name: ("Sans" not in name, name))
    yield from (name for name in ordered if not name.startswith(("Last Resort", ".")))


@functools.lru_cache(8)
def _open_font(family: str) -> FT2Font:
    return font_manager.get_font(
        font_manager.findfont(font_manager.FontProperties(family=[family]))
    )


def _iter_strings(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, Mapping | list | tuple):
        for item in content.values() if isinstance(content, Mapping) else content:
            yield from _iter_strings(item)
