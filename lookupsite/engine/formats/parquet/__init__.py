"""Parquet, read by row group and written in pieces."""

from lookupsite.engine.formats.format import Format

PARQUET = Format(
    name="parquet",
    label="Parquet",
    extensions=(".parquet",),
    content_type="application/vnd.apache.parquet",
    reader_class=f"{__name__}.reader:ParquetReader",
    writer_class=f"{__name__}.writer:ParquetWriter",
    has_schema=True,
)
