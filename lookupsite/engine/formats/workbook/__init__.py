"""Excel and OpenDocument workbooks."""

from lookupsite.engine.formats.format import Format

XLSX = Format(
    name="xlsx",
    label="Excel",
    input_label="Workbook",
    extensions=(".xlsx", ".xls", ".xlsm", ".xlsb", ".ods"),
    content_type="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    reader_class=f"{__name__}.layout:WorkbookReader",
    writer_class=f"{__name__}.writer:WorkbookWriter",
    has_header_row=True,
    has_sheets=True,
    loads_whole=True,
    writes_in_pieces=False,
)
