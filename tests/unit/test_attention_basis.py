import numpy as np
import pytest

from gibbslab.app.datasets import examples
from gibbslab.core import gibbs_weights, iterate_head, matching_basis, rebase_values
from gibbslab.core.errors import UserInputError


@pytest.mark.parametrize("example", ["animal", "passage"])
def test_basis_change_alters_feedback_energy_but_not_head_output(example):
    heads, rng = examples.load_heads(example), np.random.default_rng(0)
    queries, keys, values = (array[0, 2] for array in (heads.queries, heads.keys, heads.values))
    weights = gibbs_weights(queries @ keys.T, heads.trained_beta)
    output_matrix, final_energies = rng.normal(size=(32, 384)), []
    for basis in (np.eye(32), 8 * np.eye(32), matching_basis(values, keys)):
        rebased = rebase_values(values, basis)
        output = weights @ rebased.values @ (rebased.inverse_basis @ output_matrix)
        np.testing.assert_allclose(output, weights @ values @ output_matrix, atol=1e-8)
        assert rebased.residual < 1e-9
        final_energies.append(
            iterate_head(queries[10], keys, rebased.values, heads.trained_beta).energies[-1]
        )
    assert np.ptp(final_energies) > 50


def test_matching_basis_removes_energy_increase_on_short_text():
    heads = examples.load_heads("animal")
    query, keys, values = heads.queries[0, 2, 10], heads.keys[0, 2], heads.values[0, 2]
    matched_values = rebase_values(values, matching_basis(values, keys)).values
    np.testing.assert_allclose(matched_values, keys, atol=1e-8)
    assert iterate_head(query, keys, values, heads.trained_beta).max_energy_increase > 50
    assert iterate_head(query, keys, matched_values, heads.trained_beta).max_energy_increase == 0


def test_matching_basis_is_invertible_for_zero_keys_or_values():
    for values, keys in [(np.zeros((3, 4)), np.ones((3, 4))), (np.ones((3, 4)), np.zeros((3, 4)))]:
        assert rebase_values(values, matching_basis(values, keys)).residual < 1e-12


def test_rejects_wrong_shapes_and_singular_basis():
    for basis in (np.ones((2, 2)), np.eye(3)):
        with pytest.raises(UserInputError, match=r"basis must be an invertible matrix .*\(2, 2\)"):
            rebase_values(np.eye(2), basis)
    with pytest.raises(UserInputError, match="keys must have the shape of values"):
        matching_basis(np.eye(2), np.eye(3))
