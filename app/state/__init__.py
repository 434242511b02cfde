"""Settings, results and the visitor's data: the words that all other layers speak."""
