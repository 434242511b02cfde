"""The mcising subprocess of lattice.py. mcising has no build for the project's Python version.

Each input line is a JSON request, and gets one line in reply.
"""

import json
import sys

from mcising._core import IsingSimulation


def main() -> None:
    simulations = {}
    for line in sys.stdin:
        setup, sweep_count, records_energy = json.loads(line)
        size, temperature, field, algorithm = key = tuple(setup)
        if key not in simulations:
            simulations[key] = IsingSimulation(size, 1.0, 0.0, 0.0, field, 0, algorithm)
        ising, energies = simulations[key], []
        if records_energy:
            for _ in range(sweep_count):
                ising.sweep(1, temperature=temperature)
                energies.append(ising.energy())
        else:
            ising.sweep(sweep_count, temperature=temperature)
        print(json.dumps(energies), flush=True)


if __name__ == "__main__":
    main()
