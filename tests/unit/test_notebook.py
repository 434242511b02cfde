"""Tests of the HTML and text representations of core objects."""

import base64
import inspect
import io
import re

import numpy as np
import pytest
from PIL import Image

from gibbslab import core
from gibbslab.app.figures.theme import THEMES
from gibbslab.core.errors import UserInputError

PATTERNS = np.random.default_rng(0).choice([-1, 1], (3, 144))


def parse_repr_html(instance):
    """Return the images, without their borders, and the captions of `instance._repr_html_()`."""
    matches = re.findall(r'base64,(.+?)" alt="(.+?)"><br>\2</div>', instance._repr_html_())
    images = [np.array(Image.open(io.BytesIO(base64.b64decode(png)))) for png, _ in matches]
    return [image[1:-1, 1:-1] for image in images], [caption for _, caption in matches]


def run_all_recalls(patterns, cue):
    memory = core.SparseDistributedMemory(len(cue), 5000, len(cue) // 2 - 12)
    memory.write_many(patterns > 0, patterns > 0)
    networks = core.ClassicalHopfield, core.DenseHopfield
    runs = [network(patterns).recall(cue) for network in networks]
    return [*runs, core.ModernHopfield(patterns, 50).recall(cue), memory.recall(cue > 0)]


def test_gas_html_uses_theme_colours_and_preserves_state():
    gas, control_gas = (core.LatticeGas(64, 0.5, -2.25, seed=1) for _ in range(2))
    gas.sweep(1200)
    (image,), (caption,) = parse_repr_html(gas)
    assert np.array_equal(image[::4, ::4], THEMES["light"].sample_rgb("state", 2)[gas.occupancy])
    assert caption == f"T = 0.5, μ = −2.25, ρ = {gas.density:.3f}, sweep 1,200"
    assert np.array_equal(gas.trace(3).energy, control_gas.trace(1203).energy[-3:])


@pytest.mark.parametrize(
    ("size", "geometry", "shape"), [(8, "triangular", (222, 256)), (2048, "square", (1024, 1024))]
)
def test_gas_image_keeps_aspect_ratio_within_size_limit(size, geometry, shape):
    gas = core.LatticeGas(size, 1, -2, dynamics="cluster", geometry=geometry, start="droplet")
    assert parse_repr_html(gas)[0][0].shape[:2] == shape


@pytest.mark.parametrize(("length", "shape"), [(144, (12, 12)), (140, (1, 140))])
def test_recall_html_shows_cue_and_result(length, shape):
    patterns = PATTERNS[:, :length]
    cue = np.where(np.arange(length) % 12, patterns[1], -patterns[1])
    for run in run_all_recalls(patterns, cue):
        images, captions = parse_repr_html(run)
        for image, state in zip(images, (cue, patterns[1]), strict=True):
            row_step, column_step = np.array(image.shape[:2]) // shape
            assert np.array_equal(
                image[::row_step, ::column_step, 0] > 128, state.reshape(shape) > 0
            )
        assert captions[0] == "Cue" and captions[1].startswith("Result, settled at ")


def test_recall_caption_reports_non_convergence():
    cue, empty_memory = -np.ones(144), core.SparseDistributedMemory(144, 10, 3)
    memory = core.SparseDistributedMemory(2, 4, 2)
    memory.write([1, 1], [1, 1])
    for run, status in [
        (core.ClassicalHopfield(PATTERNS).recall(cue, temperature=2), "still moving at sweep 200"),
        (core.ClassicalHopfield([[1, -1]]).recall([1, 1], update="synchronous"), "on a two-cycle"),
        (core.ModernHopfield(PATTERNS, 1).recall(cue, max_steps=1), "still moving at update 1"),
        (memory.recall([0, 0], steps=1), "still moving at read 1"),
        (empty_memory.recall(cue > 0), "with no stored pattern in reach"),
    ]:
        assert parse_repr_html(run)[1][1].startswith(f"Result, {status}")


def test_recall_requires_pointer_length_equal_to_n():
    with pytest.raises(UserInputError, match=r"^pointer_length must be n = 4"):
        core.SparseDistributedMemory(4, 4, 1, pointer_length=5).recall([0, 1, 0, 1])


def test_every_class_has_informative_repr():
    cases = [
        (core.ClassicalHopfield(PATTERNS), "patterns=3 neurons=144 rule='hebb'"),
        (core.DenseHopfield(PATTERNS, np.inf), "degree=inf"),
        (core.ModernHopfield(PATTERNS, 1).at(2.5), "beta=2.5"),
        (core.SparseDistributedMemory(8, 40, 2), "n=8 locations=40 radius=2 stored=0"),
        (core.SparseDistributedMemory(2, 4, 2).recall([0, 1]), "bits=2 reads=8"),
        (core.HardLocations(8, 40), "count=40"),
        (core.StoredPatterns(PATTERNS > 0, PATTERNS > 0), "stored=3"),
        (core.PictureAddresses(PATTERNS > 0, 20), "pixels=144 n=20"),
        (core.KernelSmoother([0, 1], [1, 2], "box"), "points=2 kernel='box'"),
        (core.LatticeGas(4, 1, -2, start="full"), "temperature=1 mu=-2 density=1 sweeps=0"),
        (core.MeanFieldGas(), "attraction=2"),
        (core.GasNetwork(3, 0), "bias=1"),
        (core.ModularAdder(5, share=0.6), "taught=15"),
    ]
    for instance, fields in cases:
        assert re.fullmatch(f"<{type(instance).__name__} .*{fields}.*>", repr(instance))
    for name, value in vars(core).items():
        if inspect.isclass(value) and ".attention." not in value.__module__:
            assert value.__repr__ is not object.__repr__, name
