"""What workers do for lookups."""
