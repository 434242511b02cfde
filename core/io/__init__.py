"""Readers for user-supplied tables and arrays."""

from .tables import PointTable, read_points, read_table

__all__ = ["PointTable", "read_points", "read_table"]
