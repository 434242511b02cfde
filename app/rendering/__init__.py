"""Renderers: HoloViews elements, matplotlib stills and GIF frames, and the web assets."""
