"""Finding the rows that an input matches. Each operator has a module, and a line in `registry`."""
