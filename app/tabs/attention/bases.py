"""One head iterated with its values in three bases: equal model outputs, different energies."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import HeadIteration, RebasedValues, matching_basis, rebase_values

from ...view_api import Axis, Plot, Result, format_number

STRETCH_FACTOR = 8
_LABEL_GAP = 0.09  # fraction of the plot height


def compute_alternative_bases(values: NDArray, keys: NDArray) -> dict[str, RebasedValues]:
    return {
        f"{STRETCH_FACTOR} times as long": rebase_values(
            values, STRETCH_FACTOR * np.eye(values.shape[1])
        ),
        "fitted to the keys": rebase_values(values, matching_basis(values, keys)),
    }


def add_basis_curves(plot: Plot) -> None:
    plot.add_lines("bases", "energy", scale=0.6, line_alpha=0.45)
    plot.add_labels("basis names", "ink", "bottom_right", padding=7)


def compare_bases(
    original: HeadIteration,
    bases: dict[str, RebasedValues],
    iterate: Callable[[NDArray], HeadIteration],
    y_max: float,
) -> Result:
    """Return each basis's energy curve for comparison with `original`, on an axis to ≥ `y_max`."""
    runs = {name: iterate(basis.values) for name, basis in bases.items()}
    steps, all_runs = np.arange(len(original.energies)), {"as stored": original, **runs}
    y_max = max(y_max, *(run.energies.max() for run in runs.values()))
    label_ys, previous_y = {}, -math.inf
    for name in sorted(all_runs, key=lambda name: all_runs[name].energies[-3:].max()):
        label_ys[name] = previous_y = max(
            all_runs[name].energies[-3:].max(), previous_y + _LABEL_GAP * y_max
        )
    final_energies = [float(run.energies[-1]) for run in all_runs.values()]
    return Result(
        f"That is no fact about the model: in other bases, with the same output, it ends "
        f"between {format_number(min(final_energies))} and {format_number(max(final_energies))}.",
        tables={
            "bases": {
                "basis": [*runs],
                "xs": [steps] * len(runs),
                "ys": [run.energies for run in runs.values()],
            },
            "basis names": {
                "x": [steps[-1]] * len(label_ys),
                "y": [*label_ys.values()],
                "text": [*label_ys],
            },
        },
        numbers={
            "least_last_energy": min(final_energies),
            "most_last_energy": max(final_energies),
            "basis_residual": max(basis.residual for basis in bases.values()),
        },
        axes={"energy.y": Axis((-0.05 * y_max, max(y_max, previous_y) + 1.5 * _LABEL_GAP * y_max))},
        pane_descriptions={
            "energy": "Each curve has the values in one basis, which the output matrix undoes."
        },
    )
