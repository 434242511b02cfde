"""The browser's GIF encoder, checked with Pillow's decoder."""

import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from gibbslab.app.rendering.web_assets import read_bundle

ENCODE = """async ([bundle, frames, width]) => {
    const url = URL.createObjectURL(new Blob([bundle], { type: "text/javascript" }));
    const images = frames.map((rgba) => new ImageData(new Uint8ClampedArray(rgba), width));
    const gif = await (await import(url)).encodeGif(images, [60, 70, 80, 90]);
    return [...new Uint8Array(await gif.arrayBuffer())];
}"""


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_page() as page:
        yield page


def test_gif_preserves_colours_and_durations(page):
    few = np.random.default_rng(0).integers(0, 6, (30, 40, 3))
    changed = np.where(np.arange(40)[:, None] < 9, few + 100, few)
    many = np.dstack([*np.indices((30, 40)) * 4, few[..., 0]])
    expected = few, changed, changed, many
    frames = [np.insert(frame, 3, 255, axis=2).ravel().tolist() for frame in expected]
    gif = Image.open(io.BytesIO(bytes(page.evaluate(ENCODE, [read_bundle("gif"), frames, 40]))))
    actual = [(np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)]
    assert [duration for _, duration in actual] == [60, 70, 80, 90]
    assert gif.info["loop"] == 0
    for (pixels, _), frame, tolerance in zip(actual, expected, (0, 0, 0, 10), strict=True):
        assert np.abs(pixels - frame).max() <= tolerance
