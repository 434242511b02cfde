"""The page protocol, and the sessions that serve it over any transport."""
