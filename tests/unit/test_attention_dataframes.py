"""`to_dataframe` of attention and training results, and the plain calls of generators."""

import numpy as np
import pytest

from gibbslab import core
from gibbslab.core.connections.projection_training import train_projections

WEIGHTS = np.random.default_rng(0).dirichlet(np.ones(4), (2, 3, 4))
HEADS = core.heads_from_weights(WEIGHTS)


def test_roles_have_one_row_per_head():
    frame = core.head_roles(HEADS).to_dataframe().set_index(["layer", "head"])
    assert list(frame) == ["role", *core.HEAD_ROLES, "entropy", "max_entropy"]
    assert len(frame) == 6
    assert frame.loc[(1, 0), "sink"] == pytest.approx(WEIGHTS[1, 0, 1:, 0].mean(), abs=1e-6)
    assert core.head_roles(HEADS, 0).entropy == pytest.approx(np.log(4))


def test_comparison_has_one_row_per_head():
    comparison = core.AttentionComparison(HEADS, core.heads_from_weights(WEIGHTS[..., ::-1]))
    expected = np.abs(WEIGHTS - WEIGHTS[..., ::-1]).sum(axis=-1).mean(axis=-1) / 2
    table = comparison.to_dataframe().pivot(index="layer", columns="head", values="change")
    np.testing.assert_allclose([table, comparison.compute_changes()], [expected] * 2, atol=1e-6)
    assert (
        not comparison.compute_changes(0).any() and not comparison.to_dataframe(0)["change"].any()
    )


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (
            core.HeadIteration(np.array([[0.4, 0.6], [0.1, 0.9]]), np.array([3, 2])),
            {"step": [0, 1], "energy": [3, 2], "weight_0": [0.4, 0.1], "weight_1": [0.6, 0.9]},
        ),
        (core.Concentration(np.float64(2), np.float64(0.5)), {"entropy": [2], "collision": [0.5]}),
        (
            core.score_rows([[1, 1, 1], [0, 2, 4]]),
            {
                "row": [1],
                "keys": [3],
                "spread": [2],
                "freezing_beta": [np.sqrt(2 * np.log(3)) / 2],
                "lead": [1],
            },
        ),
        (core.level_equilibrium([0, np.log(3)], 1), {"level": [0, 1], "weight": [0.75, 0.25]}),
        (
            core.TokenPrediction(np.ones(1), np.array([4, 5])),
            {"position": [1, 2], "surprisal": [4, 5]},
        ),
        (core.Continuation([7], [0.5], "a", False), {"token_id": [7], "probability": [0.5]}),
    ],
)
def test_dataframe_has_expected_columns(result, expected):
    actual = result.to_dataframe().to_dict("list")
    assert actual == {name: pytest.approx(column) for name, column in expected.items()}


def test_training_runs_have_one_row_per_step():
    for run in (
        core.sculpt_landscape([[1, 0]], steps=2),
        train_projections(np.eye(3), [0, 1, 3], steps=2),
    ):
        assert run.to_dataframe().to_dict("list") == {"step": [0, 1, 2], "loss": [*run.losses]}
