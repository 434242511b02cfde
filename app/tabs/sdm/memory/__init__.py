"""The Memory view: one set of patterns recalled by finite, exact and softmax reads."""
