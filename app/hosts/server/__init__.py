"""`gibbslab serve` and `gibbslab frames`."""
