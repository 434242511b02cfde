"""Users' own simulations: their base class, and runs and scans without a page."""
