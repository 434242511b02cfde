"""Users' own simulations. Each has its own `Tab`, and all of them appear as the tab `custom`."""
