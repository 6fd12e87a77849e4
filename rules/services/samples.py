"""A pipeline's sample of its input: the names of the fields, and a few records for previews."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice, takewhile
from typing import Any

import msgspec
from django.conf import settings

from lookupsite.common.limits import run_limits
from lookupsite.engine.documents.document import Document
from lookupsite.engine.documents.field_names import expected_by, input_fields
from lookupsite.engine.events import read_events
from lookupsite.engine.formats.blocks import Block, Changes, block_of
from lookupsite.engine.formats.file_sets import opened_table
from lookupsite.engine.formats.json.block import json_records
from lookupsite.engine.formats.options import Expected, FileOptions, Layout
from lookupsite.engine.formats.reader import first_block, inspect_file
from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import find_name
from lookupsite.engine.steps.extract import members_of
from lookupsite.errors import Refusal
from lookupsite.tenants.audit import audit
from rules.models import Pipeline, Sample

MAX_RECORDS = 1000
MAX_KEYS = 500
MAX_BYTES = 1 << 20
_LONGEST_VALUE = 200


class Records(msgspec.Struct):
    """Either JSON events or the rows of a table."""

    origin: str = ""
    examples: dict[str, str] = {}  # each field, with a value of it
    events: list[bytes] = []
    rows: list[list[str]] = []
    layout: Layout | None = None  # says the format of the file's numbers and dates

    @property
    def size(self) -> int:
        return len(self.events or self.rows)

    def block(self) -> Block:
        if self.events:
            return read_events(b"[%b]" % b",".join(self.events), False, run_limits())
        return block_of(list(self.examples), self.rows, self.layout)


def sample_of(pipeline: Pipeline) -> Sample | None:
    return Sample.objects.filter(pipeline=pipeline).defer("records").first()


def records_of(pipeline: Pipeline) -> Records:
    stored = Sample.objects.filter(pipeline=pipeline).values_list("records", flat=True).first()
    return msgspec.msgpack.decode(stored, type=Records) if stored else Records()


def known_fields(pipeline: Pipeline) -> dict[str, str]:
    """Every field that was seen, with an example where the sample has one."""
    sample = sample_of(pipeline)
    return dict.fromkeys(sample.fields, "") | records_of(pipeline).examples if sample else {}


def json_keys(pipeline: Pipeline, field: str) -> dict[str, str]:
    """The keys of the objects that the sample holds in a field, each with an example."""
    block = records_of(pipeline).block()
    if (name := find_name(field, block.names)) is None:
        return {}
    keys: dict[str, str] = {}
    for cell in dict.fromkeys(block.column(name).cells().to_pylist()):
        for key, raw in members_of(cell.strip()).items():
            keys.setdefault(key, bytes(raw).decode().strip('"')[:60])
    return dict(islice(keys.items(), MAX_KEYS))


def common_values(block: Block, field: str) -> list[tuple[str, int]]:
    """A field's values and how many records have each, the commonest first."""
    if (name := field if block.nested else find_name(field, block.names)) is None:
        return []
    cells = block.field(name).cells().to_pylist()
    return Counter(cell for cell in cells if 0 < len(cell) <= _LONGEST_VALUE).most_common(MAX_KEYS)


def records_in_file(source: Source, options: FileOptions, document: Document | None) -> Records:
    expected = expected_by(document, input_fields(document)) if document else Expected()
    options = options.over(document.file_options) if document else options
    with opened_table(source, options.member, run_limits()) as table:
        return records_in(table, inspect_file(table, options, run_limits(), expected))


def records_in_events(body: bytes, lines: bool) -> Records:
    records = _records("events", read_events(body, lines, run_limits()))
    if not records.size:
        raise Refusal("There is no event to learn from. Give at least one, of under 1 MB.")
    return records


def learn(pipeline: Pipeline, records: Records) -> None:
    """New records replace the old. Names add up, the newest first."""
    known = sample_of(pipeline)
    names = dict.fromkeys([*records.examples, *(known.fields if known else [])])
    learnt: dict[str, Any] = {"fields": [n for n in names if "\0" not in n][: settings.MAX_COLUMNS]}
    if records.size or not known:
        stored = msgspec.msgpack.encode(records)
        learnt |= {"origin": records.origin, "records": stored, "size": records.size}
    Sample.objects.update_or_create(pipeline=pipeline, defaults=learnt)


def records_in(source: Source, layout: Layout) -> Records:
    return _records(source.name, first_block(source, layout, run_limits(), MAX_BYTES))


def _records(origin: str, block: Block) -> Records:
    records = Records(origin, layout=block.layout)
    if block.nested:
        events = [e.encode() for e in json_records(block, Changes(), "")[:MAX_RECORDS].to_pylist()]
        records.events = events[: _fitting(map(len, events))]
        values = (pair for event in records.events for pair in _leaves(event))
    else:
        columns = [block.cells(name)[:MAX_RECORDS].to_pylist() for name in block.names]
        rows = [list(row) for row in zip(*columns, strict=True)]
        records.rows = rows[: _fitting(sum(map(len, row)) for row in rows)]
        values = ((n, next(filter(None, c), "")) for n, c in zip(block.names, columns, strict=True))
    for name, value in values:
        if not records.examples.get(name) and len(records.examples) < settings.MAX_COLUMNS:
            records.examples[name] = value[:60]
    return records


def _fitting(sizes: Iterator[int]) -> int:
    return sum(1 for _ in takewhile(lambda total: total <= MAX_BYTES, accumulate(sizes)))


def _leaves(event: bytes, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, raw in members_of(event.decode()).items():
        value = bytes(raw)
        inner = list(_leaves(value, f"{prefix}{key}.")) if value.startswith(b"{") else []
        yield from inner or [(prefix + key, value.decode().strip('"'))]


def give_sample(pipeline: Pipeline, records: Records) -> None:
    learn(pipeline, records)
    audit("gave a sample to pipeline", pipeline, records.origin)


def delete_sample(pipeline: Pipeline) -> None:
    Sample.objects.filter(pipeline=pipeline).delete()
    audit("deleted the sample of pipeline", pipeline)
