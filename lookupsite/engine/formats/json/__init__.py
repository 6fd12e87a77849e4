"""JSON records, read and changed as text, so that no number loses a digit."""

from lookupsite.engine.formats.format import Format

JSON_LINES = Format(
    name="jsonl",
    label="JSON Lines",
    extensions=(".jsonl", ".ndjson"),
    content_type="application/x-ndjson",
    reader_class=f"{__name__}.reader:JsonLinesReader",
    writer_class=f"{__name__}.writer:JsonLinesWriter",
    is_text=True,
    is_nested=True,
)
JSON = Format(
    name="json",
    label="JSON",
    extensions=(".json",),
    content_type="application/json",
    reader_class=f"{__name__}.reader:JsonReader",
    writer_class=f"{__name__}.writer:JsonWriter",
    is_text=True,
    is_nested=True,
    has_separators=True,
    is_result_choice=False,
)
