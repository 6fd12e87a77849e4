"""CSV, with any delimiter."""

from lookupsite.engine.formats.format import Format
from lookupsite.engine.formats.options import Layout


class _Delimited(Format):
    def extension_for(self, layout: Layout) -> str:
        return ".tsv" if layout.delimiter == "\t" else ".csv"


CSV = _Delimited(
    name="csv",
    label="CSV",
    extensions=(".csv", ".tsv", ".txt"),
    content_type="text/csv",
    reader_class=f"{__name__}.layout:CsvReader",
    writer_class=f"{__name__}.writer:CsvWriter",
    is_text=True,
    is_typed=False,
    has_header_row=True,
    writes_bom=True,
)
