"""The forms of the lookup pages."""
