"""The Python API: a site's tables and pipelines, from any machine. It needs no Django."""
