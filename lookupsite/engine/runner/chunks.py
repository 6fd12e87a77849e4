"""Cutting a run's parts into chunks."""

import math
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.runner.inputs import RunInput
from lookupsite.engine.runner.parts import Part
from lookupsite.engine.runner.reports import Assignment

SMALLEST_CHUNK = 8 << 20  # below it, sharing the work costs more than it saves
_OPENING_BYTES = 128 << 10
_USUAL_COMPRESSION = 6


def plan_chunks(given: RunInput, chunk_bytes: int, workers: int | None = None) -> list[Assignment]:
    """Cut large parts into chunks of about that size, and gather small ones.

    For `workers` they start large, since each costs a job, and shrink so that all finish together.
    """
    spec = given.spec
    is_one_piece = not spec.result_format.writes_in_pieces
    parts = {number: given.part(number) for number in spec.filled}
    left = sum(map(_work, parts.values()))
    chunks: list[Assignment] = []
    room = 0  # for more parts in the last chunk
    for number, part in parts.items():
        work, most = _work(part), chunk_bytes
        if workers:
            most = min(most, max(SMALLEST_CHUNK, int(left / (1.5 * workers))))
        left -= work
        if chunks and (is_one_piece or work <= room):
            chunks[-1], room = replace(chunks[-1], last_part=number), room - work
            continue
        starts = [part.layout.start]
        if not (is_one_piece or part.is_stream):
            starts = _starts(part, chunk_bytes, workers if left < chunk_bytes else None)
        room = most - work if len(starts) == 1 else 0
        exact, encoding = not format_of(part.layout).is_text, part.layout.encoding
        chunks += [
            Assignment(
                start, stop, is_first=not n, exact=exact or not n, encoding=encoding, part=number
            )
            for n, (start, stop) in enumerate(zip(starts, [*starts[1:], None], strict=True))
        ]
    is_crowded = bool(workers and len(chunks) > workers)
    return [replace(chunk, is_crowded=is_crowded) for chunk in chunks]


def tapering(units: int, most: int, workers: int) -> Iterator[range]:
    """Each span takes two thirds of one worker's share of what is left, up to `most` units."""
    start = 0
    while start < units:
        size = min(max(most, 1), math.ceil((units - start) / (1.5 * workers)))
        yield range(start, start + size)
        start += size


def _starts(part: Part, chunk_bytes: int, workers: int | None) -> list[int]:
    split = partial(format_of(part.layout).reader.split, part.source, part.layout)
    starts = split(chunk_bytes)
    if workers and len(small := split(min(SMALLEST_CHUNK, chunk_bytes))) > 1:
        return [small[span[0]] for span in tapering(len(small), len(small) // len(starts), workers)]
    return starts


def _work(part: Part) -> int:
    """About how many bytes of plain text would take as long."""
    is_plain = format_of(part.layout).is_text and not part.layout.compression
    return _OPENING_BYTES + part.source.size * (1 if is_plain else _USUAL_COMPRESSION)
