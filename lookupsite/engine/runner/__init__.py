"""A run's input through a plan, in chunks that are checked against each other afterwards."""
