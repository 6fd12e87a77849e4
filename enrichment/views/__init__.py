"""The lookup pages."""
