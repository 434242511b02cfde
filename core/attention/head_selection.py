"""Selection of target and control heads for ablation experiments."""

import math
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from .. import checks
from ..errors import UserInputError
from .roles import probe_roles
from .transformer import Transformer

Head = tuple[int, int]  # (layer index, head index)


def induction_heads(model: Transformer) -> list[Head]:
    """Find the heads that `probe_roles` labels as induction heads.

    Parameters
    ----------
    model : Transformer

    Returns
    -------
    list of (int, int)
        Sorted (layer, head) pairs; may be empty.
    """
    indices = np.argwhere(probe_roles(model).labels == "induction")
    return [(int(layer), int(head)) for layer, head in indices]


def matched_heads(
    heads: Iterable[Head], per_layer: int, seed: int = 0, *, exclude: Collection[Head] = ()
) -> list[Head]:
    """Sample a control set with as many other heads in each layer as `heads` has there.

    Parameters
    ----------
    heads : iterable of (int, int)
        Target (layer, head) pairs.
    per_layer : int
        Number of heads in each layer of the model, 1 or more.
    seed : int
        Random seed, 0 or more.
    exclude : collection of (int, int)
        Further heads that must not be sampled.

    Returns
    -------
    list of (int, int)
        Sorted (layer, head) pairs. A layer with too few eligible heads contributes all of them.
    """
    per_layer = checks.validate_integer("per_layer", per_layer, 1)
    rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    targets = {
        (
            checks.validate_integer("layer", layer, 0),
            checks.validate_integer("head", head, 0, per_layer - 1),
        )
        for layer, head in heads
    }
    controls: list[Head] = []
    for layer, count in sorted(Counter(layer for layer, _ in targets).items()):
        candidates = [(layer, int(head)) for head in rng.random(per_layer).argsort()]
        controls += [head for head in candidates if head not in {*targets, *exclude}][:count]
    return sorted(controls)


def sample_control_sets(
    heads: Iterable[Head], shape: tuple[int, int], count: int
) -> list[list[Head]]:
    """Return the validated `heads`, followed by `count` sets of equally many other heads.

    They are `matched_heads`, completed from other layers where a layer has too few. If the model
    has too few other heads, there are no control sets.
    """
    try:
        pairs = [(layer, head) for layer, head in heads]
    except TypeError, ValueError:
        raise UserInputError("heads must be pairs of a layer and a head, like [(3, 10)]") from None
    targets = {
        (
            checks.validate_integer("layer", layer, 0, shape[0] - 1),
            checks.validate_integer("head", head, 0, shape[1] - 1),
        )
        for layer, head in pairs
    }
    head_sets = [sorted(targets)]
    for seed in range(count if 0 < 2 * len(targets) <= math.prod(shape) else 0):
        controls = matched_heads(targets, shape[1], seed)
        shuffled = np.random.default_rng(seed).permutation(math.prod(shape)).tolist()
        used = {*targets, *controls}
        others = [head for index in shuffled if (head := divmod(index, shape[1])) not in used]
        head_sets.append(sorted(controls + others[: len(targets) - len(controls)]))
    return head_sets
