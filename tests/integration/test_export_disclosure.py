"""An export contains only the data that it draws. Every format is searched for a marker string."""

import base64
import contextlib
import io
import re
import zlib

import numpy as np
import pytest
from safetensors.numpy import save as save_safetensors

from gibbslab.app.engine import url_codec
from gibbslab.app.export import KINDS, export_view
from gibbslab.app.site_builder import recordings
from gibbslab.app.state.context import Context
from pages import HeadlessPage, create_png
from workbooks import create_xlsx

MARKER = "zebrafinch"
TEXT = f"A+{MARKER}+sang+a+song"
HEADER = ["hours", "mark", "name", "email"]
ROWS = [
    [f"Marks of {MARKER}"],
    HEADER,
    *([k, 40 + k * k % 17, f"{MARKER} {k}", f"{k}@{MARKER}.org"] for k in range(1, 12)),
    [12, "", f"absent {MARKER}", f"12@{MARKER}.org"],
]
WORKBOOK = create_xlsx({"Marks": ROWS, MARKER: [[MARKER, 1]]})
LAPS_CSV = f"lap,heat,who\n0:30,8,{MARKER}\n1:00,7,b\n1:30,5,c\n\n{MARKER},b\n1,2\n3,4\n".encode()
VECTORS = np.random.default_rng(0).normal(size=(2, 4, 8)).astype(np.float32)
TOKENS = ["a", MARKER, "c", "d"]


def create_csv():
    return "".join(",".join(map(str, row)) + "\n" for row in ROWS).encode()


def create_npz():
    np.savez(file := io.BytesIO(), q=VECTORS, k=VECTORS, tokens=TOKENS)
    return file.getvalue()


def create_safetensors():
    metadata = {"tokens": str(TOKENS).replace("'", '"'), "author": MARKER}
    return save_safetensors({"q": VECTORS, "k": VECTORS}, metadata)


def upload_pictures(link):
    return HeadlessPage(link).upload_files(
        "add", (f"{MARKER}.png", create_png(0)), ("b.png", create_png(1))
    )


SCENARIOS = {
    "csv": lambda: HeadlessPage("tab=kernel").upload_files("table", ("marks.csv", create_csv())),
    "workbook": lambda: HeadlessPage("tab=kernel").upload_files("table", ("marks.xlsx", WORKBOOK)),
    "table with a question": lambda: HeadlessPage("tab=kernel").upload_files(
        "table", ("laps.csv", LAPS_CSV)
    ),
    "answered table": lambda: SCENARIOS["table with a question"]().click_button("answer1"),
    "replaced table": lambda: (
        HeadlessPage("tab=kernel")
        .upload_files("table", (f"{MARKER}.csv", create_csv()))
        .set_values(source="wave")
    ),
    "npz": lambda: HeadlessPage("tab=attention&panes=overview#caption=Heads").upload_files(
        "arrays", (f"{MARKER}.npz", create_npz())
    ),
    "safetensors": lambda: HeadlessPage("tab=attention&panes=overview#caption=Heads").upload_files(
        "arrays", ("heads.safetensors", create_safetensors())
    ),
    "pictures": lambda: upload_pictures("tab=hopfield&count=1&size=16&panes=gallery#caption=Mine"),
    "pictures in SDM": lambda: upload_pictures("tab=sdm&view=memory&hard=1000&panes=gallery"),
    "text of another view": lambda: HeadlessPage(f"tab=attention&view=scaling#text={TEXT}"),
    "text behind arrays": lambda: HeadlessPage(
        f"tab=attention&panes=heat#text={TEXT}"
    ).upload_files("arrays", ("heads.npz", create_npz().replace(b"tokens", b"unused"))),
    "text of hidden panes": lambda: HeadlessPage(
        f"tab=attention&panes=overview#caption=Heads&text={TEXT}"
    ),
    "text after a causal query": lambda: HeadlessPage(
        f"tab=attention&model=distilgpt2&query=2#text=The+old+man+saw+a+{MARKER}"
    ).cross_bridge("kernel"),
}


def try_decompress(content):
    with contextlib.suppress(zlib.error):
        return zlib.decompress(content)
    return b""


def contains_marker(content):
    """Search `content` for MARKER, including compressed HTML archives and PDF streams."""
    archives = re.findall(rb'id="recording">([^<]*)', content)
    streams = re.findall(rb"stream\n(.*?)endstream", content, re.DOTALL)
    parts = [content, *map(try_decompress, [*map(base64.b64decode, archives), *streams])]
    return any(MARKER[:5].encode() in part.lower() for part in parts)


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_undrawn_data_is_in_no_export(name):
    page, exported_kinds = SCENARIOS[name](), []
    assert not page.notices
    for kind in KINDS:
        with contextlib.suppress(ValueError if kind == "gif" else ()):  # curves have no GIF
            file = export_view(
                page.app_state.copy_for_export(), kind, public_url="https://example.org/"
            )
            assert not contains_marker(file.content), kind
            exported_kinds.append(kind)
    assert len(exported_kinds) >= len(KINDS) - 1
    csv_file = export_view(
        page.app_state.copy_for_export(), "csv", displayed_result=page.controller.result
    )
    assert not contains_marker(csv_file.content)


@pytest.mark.model
@pytest.mark.parametrize("kind", ["html", "csv", "svg"])
def test_drawn_text_is_exported_with_its_link(kind):
    app_state = url_codec.parse_url_strict(f"tab=attention&panes=words#text={TEXT}", Context())
    content = export_view(app_state, kind, public_url="https://example.org/").content
    assert contains_marker(content)
    assert (b"#text=A%20zebrafinch" in content) == (kind != "svg")


def test_site_recording_has_no_table_of_a_hidden_pane():
    class MemoryDirectory(list):
        def add_hashed_file(self, name, content):
            self.append(try_decompress(content))

    files = MemoryDirectory()
    recordings._write_recording(
        url_codec.parse_url_strict("tab=lattice&panes=potential,pair", Context()), files
    )
    assert all(b'"potential":{' in file and b'"lennard-jones":{"x' not in file for file in files)
