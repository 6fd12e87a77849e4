"""How a file is read, in words."""

from lookupsite.engine.formats.options import DELIMITERS, NONE, Layout
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.names import counted, quoted


def read_as(layout: Layout) -> str:
    """Every guess that is not the usual one."""
    packing = " and ".join(filter(None, (layout.archive, layout.compression)))
    delimiter = layout.delimiter or ""
    between = f"{DELIMITERS[delimiter]}s" if delimiter in DELIMITERS else quoted(delimiter)
    sheets = f" of {', '.join(layout.sheets)}" * (len(layout.sheets) > 1)
    format_ = format_of(layout)
    facts = [
        (format_.input_label or format_.label) + f" in {packing}" * bool(packing),
        layout.member and f"file {quoted(layout.member)}",
        layout.sheet and f"sheet {quoted(layout.sheet)}{sheets}",
        layout.encoding and layout.encoding.upper(),
        layout.records_path and f"records in {quoted(layout.records_path)}",
        layout.is_dictionary and "a row for each key",
        delimiter and f"split at {between}",
        layout.quote == NONE and "quotes as text",
        layout.escape != '"' and 'quotes written as \\"',
        layout.comment and f"comments after {quoted(layout.comment.strip())}",
        counted(len(layout.names), "column"),
        not layout.has_header and "no header",
        layout.skipped and f"{counted(layout.skipped, 'line')} skipped at the top",
        layout.skip_footer and f"{counted(layout.skip_footer, 'line')} skipped at the end",
    ]
    return ", ".join(fact for fact in facts if isinstance(fact, str) and fact)
