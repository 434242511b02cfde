"""Attention as a thermal system: pretrained transformers, head analysis and free energy."""

from ..gibbs import keys_needed
from .comparison import AttentionComparison
from .free_energy import (
    LevelEquilibrium,
    RebasedValues,
    kl_divergence,
    level_equilibrium,
    matching_basis,
    rebase_values,
    rule_entropy,
    trial_free_energy,
)
from .freezing import (
    Concentration,
    ScoreRows,
    freezing_beta,
    freezing_limit,
    gaussian_lead,
    needle_beta,
    random_softmax,
    score_rows,
)
from .head_ablation import HeadAblation, HeadSweep, ablate_heads
from .head_selection import induction_heads, matched_heads
from .heads import (
    HEAD_CLASSES,
    AttentionHeads,
    HeadIteration,
    head_classes,
    head_spread,
    iterate_head,
)
from .metrics import LogitDifference
from .models import read_attention
from .relations import LabelledQuery, RelationScores, score_relation
from .roles import (
    HEAD_ROLES,
    ROLE_THRESHOLD,
    HeadRoles,
    head_roles,
    probe_roles,
    repeated_tokens,
    role_targets,
    scoring_roles,
)
from .runs import Continuation, TokenPrediction, TransformerRun
from .scaling import random_head_scores
from .scores import AttentionScores
from .tokens import MAX_TOKENS, TokenizedText, Words
from .transformer import Transformer
from .weight_arrays import heads_from_weights

__all__ = [
    "HEAD_CLASSES",
    "HEAD_ROLES",
    "MAX_TOKENS",
    "ROLE_THRESHOLD",
    "AttentionComparison",
    "AttentionHeads",
    "AttentionScores",
    "Concentration",
    "Continuation",
    "HeadAblation",
    "HeadIteration",
    "HeadRoles",
    "HeadSweep",
    "LabelledQuery",
    "LevelEquilibrium",
    "LogitDifference",
    "RebasedValues",
    "RelationScores",
    "ScoreRows",
    "TokenPrediction",
    "TokenizedText",
    "Transformer",
    "TransformerRun",
    "Words",
    "ablate_heads",
    "freezing_beta",
    "freezing_limit",
    "gaussian_lead",
    "head_classes",
    "head_roles",
    "head_spread",
    "heads_from_weights",
    "induction_heads",
    "iterate_head",
    "keys_needed",
    "kl_divergence",
    "level_equilibrium",
    "matched_heads",
    "matching_basis",
    "needle_beta",
    "probe_roles",
    "random_head_scores",
    "random_softmax",
    "read_attention",
    "rebase_values",
    "repeated_tokens",
    "role_targets",
    "rule_entropy",
    "score_relation",
    "score_rows",
    "scoring_roles",
    "trial_free_energy",
]
