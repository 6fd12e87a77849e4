"""The database backend. Django looks for it in a package's `base` module."""
