"""A file through a plan, in chunks that are proved afterwards. It knows no Django."""
