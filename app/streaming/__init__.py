"""Scheduling of live lattices, and streaming of their frames to pages over any transport."""
