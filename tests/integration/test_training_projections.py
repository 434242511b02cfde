"""The Training view's learned query and key projections."""

import numpy as np
import pytest

from pages import HeadlessPage

LINK = "tab=connections&view=training&panes=all&parameters=projections"


def test_neighbours_change_from_nearby_points_to_vertical_strip():
    result = HeadlessPage(LINK).result
    before, after = (
        np.abs([table["x"] - table["x0"], table["y"] - table["y0"]]).mean(axis=1)
        for table in (result.tables["untrained"], result.tables["learned"])
    )
    assert before.max() < 0.2 and after[0] < before[0] and after[1] > 5 * after[0]
    errors = [result.numbers[name] for name in ("first_held_out_loss", "held_out_loss")]
    assert errors == pytest.approx([0.245, 0.018], abs=0.001)


def test_step_zero_replaces_no_neighbour():
    assert HeadlessPage(f"{LINK}&step=0").result.numbers["new_neighbours"] == 0


@pytest.mark.parametrize("beta", [0.2, 30])
def test_training_lowers_held_out_loss_at_slider_ends(beta):
    result = HeadlessPage(f"{LINK}&beta={beta}").result
    assert result.numbers["held_out_loss"] < result.numbers["first_held_out_loss"]
    assert result.tables["losses"]["y"].max() < result.axes["loss.y"].span[1]
