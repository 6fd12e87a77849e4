"""The engine: reading files, keeping tables and applying rules. It needs no Django.

Load a table, compile a pipeline against it, and enrich events. `Runner` does the same for
files, and `enrich_frame` for columns in memory.

>>> from io import BytesIO
>>> from lookupsite import engine
>>> text = b"code,unit\\nKG,kilogram\\n"
>>> source = engine.Source("units.csv", len(text), lambda: BytesIO(text))
>>> units = engine.from_file(source, engine.ImportSpec(key=["code"])).table
>>> rule = {"name": "Unit", "lookup": "Units", "match": [{"field": "uom", "column": "code"}]}
>>> document = engine.parse_document({"name": "Stock", "rules": [rule]})
>>> plan = engine.compile_plan(document, lambda rule: engine.VersionTable("Units", 1, units))
>>> engine.enrich_events(plan, b'{"uom":"KG"}', False, engine.Limits()).body
b'{"uom":"KG","unit":"kilogram"}'

Input that cannot be used raises `lookupsite.errors.Refusal`, whose message is meant for users.
"""

from pkgutil import resolve_name
from typing import Any

# Each is imported on first use: Django loads this package at start-up, and Numba takes a second.
_MODULES = {
    "Document": "documents.document",
    "parse_document": "documents.parser",
    "enrich_events": "events",
    "explain": "explanations",
    "FileOptions": "formats.options",
    "without_views": "formats.parquet.types",
    "Source": "formats.source",
    "Frame": "frames",
    "FrameChanges": "frames",
    "enrich_frame": "frames",
    "Limits": "limits",
    "VersionTable": "matching.version_table",
    "Plan": "plan",
    "compile_plan": "plan",
    "enrich_block": "plan",
    "Runner": "runner.runner",
    "make_run_spec": "runner.specs",
    "from_file": "tables.build",
    "ImportSpec": "tables.specs",
    "Table": "tables.table",
    "open_table": "tables.table",
    "write_table": "tables.table",
    "read_table_stream": "tables.transfer",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
