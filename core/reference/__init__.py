"""Reference implementations of the optimised algorithms, one module per subject. Read these first.

Each function implements its equation directly and fits on one screen. It is slow, validates no
argument and may overflow, so use small inputs. It imports nothing from the rest of the core, so the
tests can use it as an independent oracle.
"""
