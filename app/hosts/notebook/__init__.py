"""The Panel component, for notebooks, users' own apps and the server's page."""
