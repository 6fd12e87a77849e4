"""The forms behind the pipeline pages."""
