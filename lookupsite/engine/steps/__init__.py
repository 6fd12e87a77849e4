"""The rule types. Each has a module, and a line in `registry`."""
