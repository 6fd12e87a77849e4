"""JSON records, read and changed as text, so that no number loses a digit."""
