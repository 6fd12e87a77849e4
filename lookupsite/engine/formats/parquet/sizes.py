"""How many of a row group's rows can be decoded at once.

The sizes in a file's footer are those of its encoded values, and a value that repeats is encoded
once. So a few hundred bytes can stand for gigabytes.
"""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lookupsite.engine.formats.parquet import footers
from lookupsite.engine.kernels.jit import Bytes, kernel
from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal

_ENCODED_BYTES = 16 << 20  # of a block
_DECODED_BYTES = 64 << 20  # of a block, were each of its values the longest in its column
_HARMLESS_BYTES = 256 << 20
_LIST_ITEM_BYTES = 48  # that an item takes on its way to JSON
_MOST_PACKED, _MOST_REPEATED = 200, 10_000  # times the stored size
_HEADER_BYTES = 16 << 10  # of a page, with any statistics
_CODECS = {name.upper(): name for name in ("snappy", "gzip", "zstd", "brotli")}
_CODECS |= {"LZ4": "lz4_raw", "UNCOMPRESSED": ""}


def rows_at_once(file: pq.ParquetFile, raw: BinaryIO, number: int, most: int) -> int:
    """`raw` is the same file."""
    group = file.metadata.row_group(number)
    chunks = [group.column(leaf) for leaf in range(group.num_columns)]
    stored = sum(chunk.total_compressed_size for chunk in chunks)
    encoded = max(group.total_byte_size, sum(chunk.total_uncompressed_size for chunk in chunks))
    decoded = in_lists = 0
    for leaf, chunk in enumerate(chunks):
        described = file.schema.column(leaf)
        if chunk.physical_type != "BYTE_ARRAY":
            width = max(described.length, 8)
        elif chunk.num_values * chunk.total_uncompressed_size * len(chunks) < _DECODED_BYTES:
            width = chunk.total_uncompressed_size
        elif "DELTA_BYTE_ARRAY" in chunk.encodings:
            width = _longest_read(file, number, leaf)
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            width = _longest_in_dictionary(raw, chunk) or _longest_read(file, number, leaf)
        else:
            width = 0  # it is no larger than it is encoded
        if described.max_repetition_level:
            in_lists += chunk.num_values * (width + _LIST_ITEM_BYTES)
        else:
            decoded += group.num_rows * width
    # Nothing says how these are spread over the rows, so one block might get them all.
    for size, ratio in ((encoded, _MOST_PACKED), (in_lists, _MOST_REPEATED)):
        if size > max(_HARMLESS_BYTES, ratio * stored):
            raise Refusal(
                f"A row group of {format_size(stored)} unpacks to about {format_size(size)}, over "
                f"the limit of {ratio:,} times its size. Save the file with smaller row groups.",
                "limit",
            )
    blocks = max(encoded / _ENCODED_BYTES, (decoded + in_lists) / _DECODED_BYTES)
    return max(1, min(most, int(group.num_rows / blocks) if blocks else most))


def _longest_in_dictionary(raw: BinaryIO, chunk: pq.ColumnChunkMetaData) -> int | None:
    """From the column's first page. Arrow would give it only after hashing every value."""
    offsets = chunk.dictionary_page_offset, chunk.data_page_offset
    raw.seek(start := min(filter(None, offsets), default=0))
    header, size = footers.decode_start(raw.read(_HEADER_BYTES))
    kind, unpacked, packed = (header[number][1] for number in (1, 2, 3))
    if kind != footers.DICTIONARY_PAGE or chunk.compression not in _CODECS:
        return None
    if not (0 <= packed <= chunk.total_compressed_size and 0 <= unpacked <= _HARMLESS_BYTES):
        return None
    raw.seek(start + size)
    page, codec = raw.read(packed), _CODECS[chunk.compression]
    return _longest_plain(
        np.frombuffer(pa.decompress(page, unpacked, codec) if codec else page, np.uint8)
    )


def _longest_read(file: pq.ParquetFile, number: int, leaf: int) -> int:
    """By decoding them, as values that share their start with the one before need."""
    chunk = file.metadata.row_group(number).column(leaf)
    size, stored = int(chunk.total_uncompressed_size), chunk.total_compressed_size
    rows, longest, left = max(1, _HARMLESS_BYTES // size, stored >> 14), 0, _MOST_REPEATED * stored
    for batch in file.reader.iter_batches(rows, [number], [leaf], False):
        longest = max(longest, _longest(_leaf(batch.column(0))))
        if (left := left - batch.nbytes) < -_HARMLESS_BYTES:
            return size  # no value is longer than all of them together
    return longest


def _leaf(values: pa.Array) -> pa.Array:
    """The one stored column that was read of a list, a struct or a map."""
    if isinstance(values, pa.ExtensionArray):
        return _leaf(values.storage)
    if pa.types.is_struct(values.type):
        return _leaf(values.field(0))
    return _leaf(values.values) if pa.types.is_nested(values.type) else values


def _longest(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary
    if pa.types.is_decimal(values.type):
        return int(values.type.byte_width)
    return int(pc.max(pc.binary_length(values.cast(pa.large_binary()))).as_py() or 0)


@kernel
def _longest_plain(page: Bytes) -> int:
    """At least 1. Each value comes after its length."""
    at, longest = 0, 1
    while at + 4 <= len(page):
        size = page[at] | page[at + 1] << 8 | page[at + 2] << 16 | page[at + 3] << 24
        at, longest = at + 4 + int(size), max(longest, min(int(size), len(page)))
    return longest
