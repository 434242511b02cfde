"""Lattice simulations and their frames, independent of clocks, threads and sockets."""
