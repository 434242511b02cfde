"""Inputs at k times a typical size. Nothing in the product is tuned to them."""

import io
from urllib.parse import quote

import numpy as np
from PIL import Image

from gibbslab.app.tabs import TABS

_SENTENCE = "a pot of cold water sits on the fire until heat sets its steam free"


def make_text(token_count: int) -> str:
    """Return a text of `token_count` − 2 one-token words; a shipped model adds up to 2 tokens."""
    return " ".join(np.random.default_rng(0).choice(_SENTENCE.split(), token_count - 2))


def make_photo(pixel_count: int, seed: int = 0) -> bytes:
    """Return a 4:3 JPEG of smooth colours with noise."""
    rng, height = np.random.default_rng(seed), round((0.75 * pixel_count) ** 0.5)
    colours = Image.fromarray(rng.integers(20, 235, (6, 8, 3), np.uint8))
    smooth = np.asarray(colours.resize((height * 4 // 3, height), Image.Resampling.BILINEAR))
    file = io.BytesIO()
    Image.fromarray(smooth + rng.integers(0, 20, (*smooth.shape[:2], 1), np.uint8)).save(
        file, "JPEG"
    )
    return file.getvalue()


def make_table(row_count: int) -> bytes:
    """Return a CSV file in German style: a title, semicolons and decimal commas."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 50, row_count)
    lines = (
        f"{a:.4f};{b:.3f}"
        for a, b in zip(x, np.sin(x) + rng.normal(0, 0.3, row_count), strict=True)
    )
    return ("Messung\n\nZeit;Wert\n" + "\n".join(lines).replace(".", ",")).encode()


def get_default_views() -> dict[str, tuple[str, list[bytes]]]:
    """Return each view's default link and an empty list of files, by name."""
    names = [f"{tab.id}/{view.id}" for tab in TABS.values() for view in tab.views]
    return {name: (build_link(name), []) for name in names}


def make_sized_views(k: int) -> dict[str, tuple[str, list[bytes]]]:
    """Return the link and files to upload for each scalable view, by name. `k` is 1 or 10."""
    size, text_fragment, token_count = (
        {1: 200, 10: 632}[k],
        f"#text={quote(make_text(256 * k // 10))}",
        256 * k // 10,
    )
    sdm_settings, hopfield_settings = f"n={200 * k}&radius={85 * k}", f"set=random&count={100 * k}"
    links = {
        **{
            f"lattice/{view}, {size}²": f"size={size}"
            for view in ("live", "transition", "phases", "criticality")
        },
        f"lattice/landscape, {(box_size := {1: 14, 10: 44}[k])}²": f"box={box_size}",
        f"hopfield/recall, {100 * k} memories": hopfield_settings,
        f"hopfield/crosstalk, {100 * k} memories": hopfield_settings,
        **{
            f"attention/{view}, {token_count} tokens": text_fragment
            for view in ("heatmap", "heads", "rerun")
        },
        f"attention/scaling, d = {100 * k}": f"d={100 * k}",
        **{f"sdm/{view}, {200 * k} bits": sdm_settings for view in ("balls", "geometry", "radius")},
        f"sdm/memory, {1000 * k} patterns": f"set=random&stored={1000 * k}",
        **{f"kernel/{view}, {200 * k} points": f"count={200 * k}" for view in ("fit", "error")},
        f"kernel/ball, {200 * k} bits": sdm_settings,
        f"connections/training, {3 * k} keys": f"keys={3 * k}",
    }
    photos, tables = [make_photo(300_000, seed) for seed in range(98 * k)], [make_table(10_000 * k)]
    files = {
        f"hopfield/recall, {len(photos)} photos": photos,
        f"sdm/memory, {len(photos)} photos": photos,
        f"kernel/fit, {10_000 * k} rows": tables,
        f"kernel/error, {10_000 * k} rows": tables,
    }
    return {
        name: (build_link(name.partition(",")[0], links.get(name, "")), files.get(name, []))
        for name in (*links, *files)
    }


def build_link(view: str, settings: str = "") -> str:
    return "tab={}&view={}&panes=all&".format(*view.split("/")) + settings
