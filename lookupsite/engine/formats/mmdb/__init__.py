"""MaxMind databases, read as a table with a row for each network."""

from lookupsite.engine.formats.format import Format

MMDB = Format(
    name="mmdb",
    label="MaxMind database",
    extensions=(".mmdb",),
    content_type="application/octet-stream",
    reader_class=f"{__name__}.reader:MmdbReader",
    has_late_names=True,
)
