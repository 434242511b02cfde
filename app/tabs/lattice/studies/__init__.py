"""The lattice tab's views that measure many simulations instead of displaying one."""
