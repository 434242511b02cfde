"""Everything but the science, in layers that docs/architecture.md describes."""
