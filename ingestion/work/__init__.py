"""The jobs of a run: it begins, its chunks are enriched, and it finishes."""
