import numpy as np
import pytest

from gibbslab.app.engine import url_codec
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.tabs.connections.dial import SYSTEMS


def compute_result(query):
    app_state = url_codec.parse_url_strict(
        f"tab=connections&{query}", Context(HostCapabilities(is_interactive=True))
    )
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def test_effective_options_grow_with_temperature_in_every_system():
    cold, warm, hot = (compute_result(f"temperature={t}").numbers for t in (0.3, 1, 10))
    for system in SYSTEMS:
        assert cold[f"{system}_options"] < warm[f"{system}_options"] < hot[f"{system}_options"]


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("g", ["0", "1", "inf"])
def test_softmax_attains_maximum_equal_to_log_sum_exp(system, g):
    result = compute_result(f"system={system}&g={g}")
    assert result.numbers["identity_gap"] == pytest.approx(0, abs=1e-9)
    assert result.tables["trials"]["total"].max() == pytest.approx(result.numbers["log_sum_exp"])


def test_dial_default_panes_show_weights_and_their_entropy():
    app_state = url_codec.parse_url_strict(
        "tab=connections&system=hopfield&temperature=10", Context()
    )
    (result,) = app_state.iter_results()
    weights, roles = result.tables["bars"]["top"], result.tables["roles"]
    assert "recording" not in result.tables and not result.hidden
    assert weights.sum() == pytest.approx(1)
    assert -weights @ np.log(weights) == pytest.approx(result.numbers["entropy"])
    assert roles["Weighs"][1] == f"{len(weights)} photos"
    assert roles["Options in play"][1] == f"{np.exp(result.numbers['entropy']):.1f}"


def test_pitchfork_summary_reports_outcome_of_each_system():
    assert compute_result("view=pitchfork&gamma=1.2").summary.count("0.6585697") == 3
    assert "not yet arrived" in compute_result("view=pitchfork&gamma=1").summary
    assert "ridge" in compute_result("view=pitchfork&gamma=2&start=0").summary
    assert compute_result("view=pitchfork&g=inf&start=-1").numbers["gap"] < 1e-9


@pytest.mark.parametrize("query", ["", "mu=-4&g=0", "mu=0&g=inf&sweep=0&flipped=0,9,63"])
def test_both_energies_agree_at_every_sweep(query):
    assert compute_result(f"view=network&{query}").numbers["gap"] < 1e-10


def test_training_stores_at_most_one_target_per_key():
    assert compute_result("view=training&step=0").numbers["targets_held"] == 0
    assert compute_result("view=training").numbers["targets_held"] == 4
    assert compute_result("view=training&keys=2").numbers["targets_held"] <= 2


@pytest.mark.parametrize("query", ["g=0&targets=5&keys=1", "g=inf&keys=32&targets=0,0,1,90,180"])
def test_trained_keys_stay_within_axes_at_extreme_settings(query):
    assert np.abs(compute_result(f"view=training&{query}").tables["keys"]["x"]).max() < 1.5


def test_generalization_and_density_both_rise_late_in_training():
    early, late = (
        compute_result("view=grokking&frame=6").numbers,
        compute_result("view=grokking").numbers,
    )
    assert early["taught"] > 0.95 and early["unseen"] < 0.1 and early["density"] < 0.2
    assert late["unseen"] > 0.95 and late["density"] > 0.9
