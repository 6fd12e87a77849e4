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

import lazy_loader

# The names are listed in `__init__.pyi`. Each is imported on first use, since Django loads this
# package at start-up, and Numba takes a second.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
