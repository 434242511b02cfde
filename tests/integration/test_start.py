"""The Start page's numbers, and the constraints on the scenes of the welcome lesson."""

import re

import numpy as np
import pytest

from gibbslab.app import lessons
from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context
from pages import HeadlessPage

WELCOME_LESSON = next(lesson for lesson in lessons.list_shipped_lessons() if lesson.id == "welcome")


@pytest.mark.parametrize("scene", WELCOME_LESSON.scenes, ids=lambda scene: scene.prose["title"])
def test_scene_has_one_control_an_experiment_and_at_most_90_words(scene):
    text = re.sub(r"\]\(.*?\)", "", " ".join(scene.prose.values()))
    assert len(text.split()) <= 90
    assert scene.prose["experiment"] and scene.claims and scene.moves
    assert url_codec.parse_pairs(scene.link)["controls"] == "temperature"


@pytest.mark.parametrize("temperature", [0.01, 0.3, 1, 30, 1000])
def test_bar_percentages_equal_softmax(temperature):
    page = HeadlessPage(f"tab=start&view=bars&temperature={temperature}&scores=1,5,4.9")
    exponentials = np.exp((np.array([1, 5, 4.9]) - 5) / temperature)
    assert page.result.tables["percentages"]["y"] == pytest.approx(
        exponentials / exponentials.sum()
    )


def test_higher_temperature_spreads_weight_in_every_system():
    def compute_numbers(temperature):
        app_state = url_codec.parse_url_strict(f"tab=start&temperature={temperature}", Context())
        return app_state.view.compute_final_result(app_state.state, app_state.context).numbers

    cold, warm, hot = map(compute_numbers, (0.5, 3, 30))
    for name in ("alike_neighbours", "photo_share", "animal_share", "nearest_share"):
        assert cold[name] > warm[name] > hot[name], name
    assert cold["points_averaged"] < warm["points_averaged"] < hot["points_averaged"]


def test_cold_gas_conserves_particle_count():
    app_state = url_codec.parse_url_strict("tab=start&panes=lattice&temperature=0.3", Context())
    density = app_state.view.compute_final_result(app_state.state, app_state.context).tables[
        "readings"
    ]["density"]
    assert np.ptp(density) == 0 and density[0] == pytest.approx(0.5, abs=0.05)


def test_start_temperature_does_not_affect_other_tabs():
    page = HeadlessPage("tab=start").set_values(temperature=30).open_view("hopfield")
    assert page.state.to_dict() == HeadlessPage("tab=start").open_view("hopfield").state.to_dict()
