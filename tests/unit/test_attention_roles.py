import math

import numpy as np
import pytest

from gibbslab.app.datasets import examples
from gibbslab.core import (
    HEAD_ROLES,
    Transformer,
    head_roles,
    probe_roles,
    repeated_tokens,
    role_targets,
    scoring_roles,
)
from gibbslab.core.attention.arrays import heads_from_arrays
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import attention as reference

TOKENS = [*"sabcdefgabcdefg"]


def make_one_hot_heads(*targets):
    """Return causal heads in which query i gives all of its weight to key target(i)."""
    size = len(TOKENS)
    queries = [[200 * np.eye(size)[target(i)] for i in range(size)] for target in targets]
    return heads_from_arrays(queries, np.eye(size), tokens=TOKENS, mask="causal")


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("beta", [0, 0.4, 30])
def test_role_scores_match_reference(causal, beta):
    queries, keys = np.random.default_rng(0).normal(size=(2, 2, 3, 12, 4))
    tokens = [*"abccadbbeacf"]
    heads = heads_from_arrays(queries, keys, tokens=tokens, mask="causal" if causal else None)
    roles = head_roles(heads, beta)
    for index in np.ndindex(2, 3):
        weights = heads.weights(*index, beta)
        actual = {role: roles.scores[role][index] for role in HEAD_ROLES}
        assert actual == pytest.approx(reference.role_scores(weights, tokens, causal), abs=1e-5)


def test_ideal_heads_score_one_and_get_matching_label():
    heads = make_one_hot_heads(
        lambda i: i - 6 if i > 7 else 0,
        lambda i: i - 7 if i > 7 else i,
        lambda i: max(i - 1, 0),
        lambda i: 0,
        lambda i: i,
    )
    roles = head_roles(heads)
    assert roles.labels[0].tolist() == [*HEAD_ROLES[:4], "mixed"]
    for head, role in enumerate(HEAD_ROLES[:4]):
        assert roles.scores[role][0, head] == pytest.approx(1)
        assert roles.strongest(role) == [(0, head)]
    assert roles.entropy == pytest.approx(0, abs=1e-6)


def test_zero_beta_head_is_everywhere_role_with_max_entropy():
    roles = head_roles(make_one_hot_heads(lambda i: 0), beta=0)
    assert (roles.labels[0, 0], roles.scores["everywhere"][0, 0]) == (
        "everywhere",
        pytest.approx(1),
    )
    max_entropy = math.log(math.factorial(len(TOKENS))) / len(TOKENS)
    assert (roles.entropy[0, 0], roles.max_entropy[0, 0]) == pytest.approx(
        (max_entropy, max_entropy)
    )


def test_bert_special_tokens_are_only_sink_targets():
    targets = role_targets(examples.load_heads("repeat"))
    assert np.flatnonzero(targets.pop("sink")[5]).tolist() == [0, 16]
    assert not any(mask[:, [0, -1]].any() or mask[[0, -1]].any() for mask in targets.values())


def test_long_inputs_are_scored_in_batches_of_heads():
    queries = np.random.default_rng(0).normal(size=(9, 512, 2))
    steps = list(scoring_roles(heads_from_arrays(queries, queries)))
    assert [head_count for head_count, _ in steps] == [3, 6, 9]
    assert [np.isfinite(roles.entropy).sum() for _, roles in steps] == [3, 6, 9]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "induction_head", "previous_head"),
    [("distilgpt2", (3, 10), (2, 11)), ("SmolLM2-135M", (18, 6), (16, 0))],
)
def test_probe_finds_known_induction_and_previous_token_heads(name, induction_head, previous_head):
    model = Transformer.load(name)
    ids = repeated_tokens(model)
    assert ids[1:41] == ids[41:] and len(set(ids)) == 41
    roles_by_seed = [probe_roles(model, seed=seed) for seed in range(3)]
    # A score varies by a few hundredths between seeds.
    for role, expected_head, expected_score in (
        ("induction", induction_head, 0.95),
        ("previous", previous_head, 0.91),
    ):
        means = np.mean([roles.scores[role] for roles in roles_by_seed], axis=0)
        assert np.unravel_index(means.argmax(), means.shape) == expected_head
        assert (
            means[expected_head] == pytest.approx(expected_score, abs=0.03)
            and roles_by_seed[0].labels[expected_head] == role
        )
    with pytest.raises(UserInputError, match="count"):
        repeated_tokens(model, 512)


def test_invalid_argument_error_names_parameter():
    heads = make_one_hot_heads(lambda i: 0)
    with pytest.raises(UserInputError, match="beta"):
        head_roles(heads, -1)
    with pytest.raises(UserInputError, match="role"):
        head_roles(heads).strongest("copying")
    with pytest.raises(UserInputError, match="count"):
        head_roles(heads).strongest("sink", 2)
