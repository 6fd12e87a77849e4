"""How many of a row group's rows can be decoded at once.

The sizes in a file's footer are those of its encoded values, and a value that repeats is encoded
once. So a few hundred bytes can stand for gigabytes.
"""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lookupsite.engine.limits import format_size
from lookupsite.errors import Refusal

_ENCODED_BYTES = 16 << 20  # of a block
_DECODED_BYTES = 64 << 20  # of a block, were each of its values the longest in its column
_HARMLESS_BYTES = 256 << 20
_LIST_ITEM_BYTES = 48  # that an item takes on its way to JSON
_MOST_PACKED, _MOST_REPEATED = 200, 10_000  # times the stored size


def rows_at_once(file: pq.ParquetFile, dictionaries: pq.ParquetFile, number: int, most: int) -> int:
    """`dictionaries` is the same file, opened to give its text as it is encoded."""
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
            width = _longest_in_dictionary(dictionaries, number, leaf)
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


def _longest_in_dictionary(dictionaries: pq.ParquetFile, number: int, leaf: int) -> int:
    """The first row comes with the whole dictionary."""
    chunk = dictionaries.metadata.row_group(number).column(leaf)
    batch = next(dictionaries.reader.iter_batches(1, [number], [leaf], False), None)
    if batch is None or not pa.types.is_dictionary((values := _leaf(batch.column(0))).type):
        return int(chunk.total_uncompressed_size)
    return _longest(values.dictionary)


def _longest_read(file: pq.ParquetFile, number: int, leaf: int) -> int:
    """Values that share their start with the one before have to be decoded to be measured."""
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
