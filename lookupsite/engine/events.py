"""Enriching the JSON events of one request."""

import codecs
from dataclasses import dataclass

from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.blocks import Block, Changes
from lookupsite.engine.formats.encodings import UTF8, to_utf8
from lookupsite.engine.formats.json import JSON_LINES
from lookupsite.engine.formats.json.block import JsonBlock, json_records
from lookupsite.engine.formats.json.reader import (
    MOST_RECORDS,
    check_count,
    json_block,
    json_document,
)
from lookupsite.engine.formats.json.splitter import split_lines
from lookupsite.engine.formats.source import Cursor
from lookupsite.engine.formats.window import with_slack
from lookupsite.engine.limits import Limits, LineFault
from lookupsite.engine.matching.format_inference import check_unambiguous
from lookupsite.engine.plan import Outcome, Plan, enrich_block
from lookupsite.engine.steps.base import Counts
from lookupsite.engine.typed_output import typed_changes


@dataclass(frozen=True)
class Enriched:
    body: bytes
    records: int
    counts: list[Counts]


def enrich_events(plan: Plan, body: bytes, lines: bool, limits: Limits) -> Enriched:
    """Enrich an object, an array or JSON Lines. The answer has the same shape.

    For example, `enrich_events(plan, b'{"uom": "KG"}', False, Limits()).body`. Bad JSON raises a
    `Refusal` with its position.
    """
    block = read_events(body, lines, limits)
    outcome, changes = enrich_event_block(plan, block)
    records = json_records(block, changes, "\n" if lines else ",")
    answer = arrays.content(records).data
    if lines:
        return Enriched(bytes(answer), block.size, outcome.counts)
    if len(records) > 1 or body.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
        return Enriched(b"".join([b"[", answer[:-1], b"]"]), block.size, outcome.counts)
    return Enriched(bytes(answer[:-1]) or b"null", block.size, outcome.counts)


def enrich_event_block(plan: Plan, block: Block) -> tuple[Outcome, Changes]:
    """The outcome, and its changes as JSON is to have them."""
    plan.check_takes_events()
    outcome = enrich_block(plan, block)
    changes = typed_changes(outcome, JSON_LINES)
    check_unambiguous(outcome.fields.inference.formats)
    return outcome, changes


def event_answers(block: Block, changes: Changes) -> list[bytes]:
    """What each record would get if sent alone: null if it is dropped, an array if it is split."""
    parts: list[list[bytes]] = [[] for _ in range(block.size)]
    texts = json_records(block, changes, "").to_pylist()
    for row, text in zip(changes.input_rows(block).tolist(), texts, strict=True):
        parts[row].append(text.encode())
    return [b"[%s]" % b",".join(p) if len(p) > 1 else p[0] if p else b"null" for p in parts]


def read_events(body: bytes, lines: bool, limits: Limits) -> JsonBlock:
    body = body.removeprefix(codecs.BOM_UTF8)
    buffer, size = with_slack(body), len(body)
    if not body.isascii():
        to_utf8(buffer[:size], Cursor(0, encoding=UTF8), limits)
    if lines:
        if size > 2 * MOST_RECORDS:
            check_count(max(body.count(b"\n"), body.count(b"\r")))
        block = json_block(
            buffer, split_lines(buffer, size, size, final=True), 0, limits, by_line=True
        )
    else:
        block = json_document(buffer, size, limits)
    block.limits = limits
    if block.rejects:
        raise LineFault(block.rejects[0].line, block.rejects[0].reason, "bad_json")
    return block
