"""The transports: a server, a Panel component and a web worker."""
