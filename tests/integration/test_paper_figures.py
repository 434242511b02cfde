"""Stills at a journal's column width."""

import re

import pytest

import gibbslab
from gibbslab.app.rendering.fonts import select_fonts
from gibbslab.app.rendering.still_options import parse_width
from gibbslab.core import UserInputError

HEATMAP = "tab=attention&panes=heat"


@pytest.mark.parametrize("width", ["3.25in", "82.55 mm", "8,255cm", "234pt", "312PX", 3.25])
def test_width_is_read_in_any_unit(width):
    assert parse_width(width) == pytest.approx(3.25)


@pytest.mark.parametrize(
    ("name", "width", "pattern"),
    [("a.pdf", "wide", "'wide'"), ("a.pdf", 600, "2 to 40 inches"), ("a.csv", 3, "not .csv")],
)
def test_invalid_width_is_rejected(tmp_path, name, width, pattern):
    with pytest.raises(UserInputError, match=pattern):
        gibbslab.show(HEATMAP).save(tmp_path / name, width=width)


@pytest.mark.slow
def test_pdf_has_column_width_and_truetype_fonts(tmp_path):
    gibbslab.show(HEATMAP).save(tmp_path / "a.pdf", width="3.25in", bare=True)
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 234 " in content
    assert b"/FontFile2" in content and b"/Type3" not in content


@pytest.mark.slow
def test_bare_still_has_legible_type_and_a_scale_but_no_headline(tmp_path):
    def save_svg(link, **options):
        gibbslab.show(link).save(tmp_path / "a.svg", **options)
        return (tmp_path / "a.svg").read_text("utf-8")

    question = gibbslab.show(HEATMAP)._app_state.view.question
    assert question in save_svg(HEATMAP)
    captioned = save_svg(f"{HEATMAP}#caption=My caption")
    assert question not in captioned and "My caption" in captioned
    bare = save_svg(HEATMAP, width="3.25in", bare=True)
    assert question[:15] not in bare and "Inverse temperature" not in bare
    assert all(f">{label}<" in bare for label in ("weight 0", "0.1", "0.5", "1 (√ scale)"))
    assert min(map(float, re.findall(r"font-size: ([\d.]+)px", bare))) >= 8


def test_other_scripts_use_an_installed_font_or_are_reported(tmp_path):
    fonts = select_fonts({"text": ["β ⨋"]})  # matplotlib's STIX fonts have the second
    assert len(fonts.families) == 3 and not fonts.missing_characters
    if select_fonts("𒀀").missing_characters:
        with pytest.warns(UserWarning, match="No installed font has 𒀀"):
            gibbslab.show(f"{HEATMAP}#caption=𒀀").save(tmp_path / "a.png", bare=True)


def test_holoviews_heatmap_has_a_colour_bar():
    image, *_ = gibbslab.show(HEATMAP).to_holoviews().Heat
    assert all(image.opts.get(backend=name).kwargs["colorbar"] for name in ("bokeh", "matplotlib"))
