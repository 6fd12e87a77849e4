"""One module for each type of rule."""
