"""Write assets/web/fonts/ from Debian's fonts-inter and the npm package katex."""

import shutil
from pathlib import Path

from fontTools import subset
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "assets/web/fonts"
INTER_DIRECTORY = Path("/usr/share/fonts/opentype/inter")
KATEX_DIRECTORY = Path(__file__).parent.parent / "node_modules/katex/dist/fonts"
MATH_FONTS = ["Main-Regular", "Math-Italic", "AMS-Regular", "Caligraphic-Regular"]
MATH_FONTS += [f"Size{size}-Regular" for size in range(1, 5)]
UNICODE_RANGES = "20-7E,A0-FF,391-3C9,2010-2026,2032,2070-209C,2190-2195,2202-222B,2248,2260-2265"
SUBSCRIPT_C = 0xA700  # Unicode has no subscript c; this tone mark looks like one


def write_text_font(weight: str) -> None:
    font = TTFont(INTER_DIRECTORY / f"Inter-{weight}.otf")
    table = font["GSUB"].table
    subscripts = next(r for r in table.FeatureList.FeatureRecord if r.FeatureTag == "subs")
    lookup = table.LookupList.Lookup[subscripts.Feature.LookupListIndex[0]]
    small_c = lookup.SubTable[0].mapping[font.getBestCmap()[ord("c")]]
    for table in font["cmap"].tables:
        if table.isUnicode():
            table.cmap[SUBSCRIPT_C] = small_c
    subsetter = subset.Subsetter(subset.Options(layout_features=["kern", "tnum"], hinting=False))
    subsetter.populate(unicodes=[*subset.parse_unicodes(UNICODE_RANGES), SUBSCRIPT_C])
    subsetter.subset(font)
    font.flavor = "woff2"
    font.save(OUTPUT_DIRECTORY / f"Sans-{weight}.woff2")


def write_truetype_font() -> None:
    """Convert the regular weight to quadratic outlines, which matplotlib can embed in a PDF."""
    font = TTFont(OUTPUT_DIRECTORY / "Sans-Regular.woff2", recalcTimestamp=False)
    glyphs = {}
    for name, glyph in font.getGlyphSet().items():
        pen = TTGlyphPen(None)
        glyph.draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
        glyphs[name] = pen.glyph()
    del font["CFF "], font["maxp"]
    font.flavor, font.sfntVersion = None, "\0\1\0\0"
    builder = FontBuilder(font=font)
    builder.isTTF = True
    builder.setupGlyf(glyphs)
    builder.setupMaxp()
    builder.save(OUTPUT_DIRECTORY / "Sans-Regular.ttf")


if __name__ == "__main__":
    write_text_font("Regular")
    write_text_font("SemiBold")
    write_truetype_font()
    for name in MATH_FONTS:
        shutil.copy(KATEX_DIRECTORY / f"KaTeX_{name}.woff2", OUTPUT_DIRECTORY)
