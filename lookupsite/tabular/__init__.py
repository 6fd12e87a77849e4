"""Reading, comparing, storing and writing tables of text. Nothing here knows Django."""
