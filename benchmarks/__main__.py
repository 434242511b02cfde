"""python -m benchmarks [--quick] [SUBJECT…]: compare each measurement with its baseline."""

import argparse
import importlib
import sys

from .harness import format_significant

SUBJECTS = ("lattice", "frames", "page", "hopfield", "attention", "sdm", "regression", "hall")
SUBJECTS += ("votes", "fairness", "notebook", "site", "classroom", "starting", "simulation")
TORCH_SUBJECTS = ("ablation",)  # `make bench-ablation` runs them in an environment with torch


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("subjects", nargs="*", help=", ".join(SUBJECTS))
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to see that it runs")
    arguments = parser.parse_args()
    if unknown_subjects := set(arguments.subjects) - {*SUBJECTS, *TORCH_SUBJECTS}:
        parser.error(f"no such subject: {', '.join(unknown_subjects)}")
    missed_count = 0
    print("| Measure | Ours | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for subject in arguments.subjects or SUBJECTS:
        for row in importlib.import_module(f"benchmarks.{subject}").run(arguments.quick):
            is_missed = bool(row.target and row.ratio < row.target)
            missed_count += is_missed
            target = (
                f"{format_significant(row.target)}×{', missed' * is_missed}" if row.target else ""
            )
            value, baseline = map(format_significant, (row.value, row.baseline))
            ratio = f"{format_significant(row.ratio)}×" if row.value else ""
            cells = (
                row.name,
                f"{value} {row.unit}",
                f"{baseline}, {row.baseline_name}",
                ratio,
                target,
            )
            print("|", " | ".join(cells), "|", flush=True)
    sys.exit(f"{missed_count} targets missed" if missed_count and not arguments.quick else 0)


if __name__ == "__main__":
    main()
