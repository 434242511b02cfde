"""The Diffusion view, Crosstalk's flips, and Capacity's limits and user points."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gibbslab
from computed_views import compute_view
from gibbslab.app.figures.theme import THEMES
from gibbslab.app.tabs.hopfield import diffusion
from gibbslab.core import UserInputError, predict_load_limit
from pages import HeadlessPage, create_png

DIFFUSION = "tab=hopfield&view=diffusion&size=32"
PHASES = "tab=hopfield&view=capacity&panes=phases"
POINTS = {"alpha": [0.05, 0.4], "temperature": [0.2, 2.5], "overlap": [-1, 0.1], "note": ["a", "b"]}


def test_noise_turns_into_uploaded_picture():
    page = HeadlessPage(DIFFUSION).upload_files(
        "add", *((f"{k}.png", create_png(k)) for k in range(3))
    )
    hot = page.set_values(set="own").set_values(sigma=10).result
    assert hot.numbers["top_weight"] < 0.45 and "blend" in hot.summary
    cold = page.set_values(sigma=1e-4).result
    gallery = cold.tables["gallery"]
    expected = gallery["image"][gallery["name"].index(cold.numbers["top_picture"])]
    assert np.abs(cold.tables["noisy"]["image"][0] - expected.astype(int)).max() <= 2
    assert (cold.tables["denoised"]["image"][0] == expected).all()


@pytest.mark.parametrize("query", ["sigma=5", "sigma=0.7&normalise=0&cue=unseen", "sigma=0.001"])
def test_diffusion_bridge_is_exact_and_survives_link(query):
    page = HeadlessPage(f"{DIFFUSION}&{query}")
    expected = page.result.tables["gallery"]["weight"]
    page.cross_bridge("attention")
    for result in (page.result, HeadlessPage(page.link).result):
        assert result.tables["memories"]["weight"] == pytest.approx(expected, abs=1e-6)
        assert "exactly" in result.summary


def test_sigma_is_linked_to_beta_of_recall():
    page = HeadlessPage(DIFFUSION).set_values(sigma=0.5)
    assert page.open_view("hopfield", "recall").state.beta == pytest.approx(4, rel=1e-4)


def test_animation_runs_from_noise_to_picture():
    page = HeadlessPage(f"{DIFFUSION}&set=letters")
    first, *_, last = diffusion.render_animation_frames(page.state, page.context)
    correlations = [
        np.corrcoef(frame[:, :256].ravel(), last[:, 256:512].ravel())[0, 1]
        for frame in (first, last)
    ]
    assert correlations == pytest.approx([0, 1], abs=0.1)


def test_displayed_flip_follows_from_displayed_matrix():
    page = HeadlessPage("tab=hopfield&view=crosstalk&size=16&panes=all&flip=0")
    before, after = page.result, page.set_values(flip=1).result
    spins = np.where(before.tables["flipped"]["image"][0][..., 0].ravel() > 0, 1, -1)
    couplings = after.tables["couplings"]["image"][0][::-1] * 14 / 256
    index = int(after.tables["flipped"]["caption"][0].split()[1])
    expected = 2 * spins[index] * couplings[index] @ spins
    assert after.numbers["energy_change"] == pytest.approx(expected, rel=1e-5)
    assert page.set_values(set="random").result.numbers["flips"] == 0


@pytest.mark.slow
def test_measured_limits_match_theory():
    _, result = compute_view("tab=hopfield&view=capacity")
    for name, temperature in {"asynchronous": 0, "synchronous": 0, "thermal": 0.3}.items():
        table = result.tables[f"{name} limits"]
        expected = [predict_load_limit(tolerance, temperature) for tolerance in table["x"]]
        assert table["y"] == pytest.approx(expected, abs=0.025)
    numbers = result.numbers
    assert numbers["thermal_limit"] < 0.11 < numbers["asynchronous_limit"] < 0.17
    assert numbers["single_step_limit"] == pytest.approx(0.237, abs=0.025)


@pytest.mark.parametrize(
    "points",
    [
        POINTS,
        pd.DataFrame(POINTS),
        pd.DataFrame(POINTS).set_index(["alpha", "temperature"]),
        SimpleNamespace(to_dataframe=lambda: pd.DataFrame(POINTS)),
    ],
)
def test_points_are_read_from_any_table(points):
    assert gibbslab.show(PHASES, points=points).numbers["points"] == 2


@pytest.mark.slow
def test_saved_picture_has_dots_shaded_by_overlap(tmp_path):
    def count_darkest_pixels(overlap):
        points = POINTS | {"overlap": [0, overlap]}  # the second is outside the default axes
        gibbslab.show(PHASES, points=points).save(tmp_path / "phases.png")
        image = Image.open(io.BytesIO((tmp_path / "phases.png").read_bytes())).convert("RGB")
        return (np.asarray(image) == THEMES["light"].sample_rgb("weight")[-1]).all(axis=-1).sum()

    assert count_darkest_pixels(1) > count_darkest_pixels(0.1) + 20


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (pd.DataFrame(POINTS).drop(columns="overlap"), "no column 'overlap'.* and note"),
        ({}, "has no columns"),
        (POINTS | {"overlap": [0.5, 97]}, "'overlap' of points must be .* not 97"),
        (POINTS | {"alpha": [0.1, np.nan]}, "'alpha' of points"),
        (POINTS | {"temperature": ["hot", "cold"]}, "'temperature' of points"),
        (POINTS | {"alpha": [0.1]}, "one length"),
    ],
)
def test_invalid_points_are_rejected(points, message):
    with pytest.raises(UserInputError, match=message):
        gibbslab.show(PHASES, points=points)


def test_points_keyword_still_sets_landscape_memories():
    figure = gibbslab.show("tab=hopfield&view=landscape", points=[0, 1, 1, 0])
    assert figure.settings.points == (0, 1, 1, 0)
