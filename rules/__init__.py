"""What to do to a record."""
