"""A Parquet footer as a tree that can be changed and written again.

A footer says where each stored column lies, so changing it is all that it takes to put columns side
by side or pieces end to end, with no value decoded. Arrow has no way to do that. The footer is in
Thrift's compact encoding; fields that are not named here are carried over as they are.
"""

import json
import re
from collections.abc import Collection, Mapping
from itertools import islice
from operator import length_hint
from typing import Any, NamedTuple, TypeAlias

Struct: TypeAlias = dict[int, tuple[int, Any]]  # field number: its type and its value
TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
MAGIC = b"PAR1"
DATA_PAGE, DICTIONARY_PAGE = 0, 2

SCHEMA, ROWS, ROW_GROUPS, KEY_VALUES, COLUMN_ORDERS = 2, 3, 4, 5, 7  # of the footer
_TYPE, _TYPE_LENGTH, _REPETITION, _NAME, CHILDREN = range(1, 6)  # of a schema element
_FIXED_LENGTH = I32, 7
COLUMNS, GROUP_BYTES, GROUP_ROWS = 1, 2, 3  # of a row group
FILE_OFFSET, DETAILS = 2, 3  # of a stored column
UNPACKED_BYTES, BYTES, DATA_OFFSET, DICTIONARY_OFFSET, STATISTICS = (
    6,
    7,
    9,
    11,
    12,
)  # of its details
_UNCOPIED_OFFSETS = (10, 14, 15)  # index pages and Bloom filters lie outside the column's bytes


class Field(NamedTuple):
    """A top-level field: its schema elements, and which of the stored columns are its own."""

    elements: list[Struct]
    leaves: slice


def items(struct: Struct, field: int) -> list[Any]:
    return list(struct[field][1][1]) if field in struct else []


def struct_list(structs: list[Struct]) -> tuple[int, Any]:
    return LIST, (STRUCT, structs)


def extent(column: Struct) -> tuple[int, int]:
    """Where a stored column's bytes start, and how many they are."""
    details = column[DETAILS][1]
    offsets = (details[field][1] for field in (DATA_OFFSET, DICTIONARY_OFFSET) if field in details)
    return min(filter(None, offsets), default=0), details[BYTES][1]


def moved(column: Struct, shift: int) -> Struct:
    details = {n: field for n, field in column[DETAILS][1].items() if n not in _UNCOPIED_OFFSETS}
    for field in (DATA_OFFSET, DICTIONARY_OFFSET):
        if details.get(field, (I64, 0))[1]:
            details[field] = I64, details[field][1] + shift
    return {FILE_OFFSET: (I64, 0), DETAILS: (STRUCT, details)}


def row_group(columns: list[Struct], rows: int) -> Struct:
    size = sum(column[DETAILS][1][UNPACKED_BYTES][1] for column in columns)
    return {COLUMNS: struct_list(columns), GROUP_BYTES: (I64, size), GROUP_ROWS: (I64, rows)}


def with_row_groups(footer: Struct, groups: list[Struct]) -> Struct:
    rows = sum(group[GROUP_ROWS][1] for group in groups)
    return footer | {ROWS: (I64, rows), ROW_GROUPS: struct_list(groups)}


def fields_of(footer: Struct) -> list[Field]:
    fields: list[Field] = []
    elements, leaves, owed = [], 0, 1
    for element in items(footer, SCHEMA)[1:]:
        children = element.get(CHILDREN, (I32, 0))[1]
        elements.append(element)
        leaves, owed = leaves + (not children), owed + children - 1
        if not owed:
            fields.append(Field(elements, slice(fields[-1].leaves.stop if fields else 0, leaves)))
            elements, owed = [], 1
    return fields


def with_types_of(field: Field, original: Field) -> list[Struct]:
    """The elements of `field` with the original's logical types, if the two are stored alike."""
    pairs = list(zip(field.elements, original.elements, strict=False))
    if len(field.elements) != len(original.elements) or any(
        one.get(part) != other.get(part)
        for one, other in pairs
        for part in (_TYPE, _REPETITION, *([_TYPE_LENGTH] * (one.get(_TYPE) == _FIXED_LENGTH)))
    ):
        return field.elements
    return [other | {_NAME: one[_NAME]} for one, other in pairs]


def key_values(footer: Struct) -> dict[bytes, bytes]:
    return {pair[1][1]: pair[2][1] for pair in items(footer, KEY_VALUES) if 2 in pair}


def key_value_list(pairs: dict[bytes, bytes]) -> tuple[int, Any]:
    return struct_list([{1: (BINARY, key), 2: (BINARY, value)} for key, value in pairs.items()])


def footer_size(last_bytes: bytes) -> int:
    """How much of the end of a file its footer takes, from its last eight bytes."""
    return int.from_bytes(last_bytes[-8:-4], "little") + 8


def decode(ending: bytes) -> Struct:
    """From the end of a file."""
    footer: Struct = _read(iter(ending[-footer_size(ending) :]), STRUCT)
    return footer


def decode_start(data: bytes) -> tuple[Struct, int]:
    """The struct that `data` starts with, such as a page's header, and its size."""
    struct = _read(rest := iter(data), STRUCT)
    return struct, len(data) - length_hint(rest)


def encode(footer: Struct) -> bytes:
    return (out := encode_struct(footer)) + len(out).to_bytes(4, "little") + MAGIC


def encode_struct(struct: Struct) -> bytes:
    _write(out := bytearray(), STRUCT, struct)
    return bytes(out)


def _read_size(data: Any) -> int:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
        shift += 7
    return value


def _read(data: Any, type_: int) -> Any:
    if I16 <= type_ <= I64:
        value = _read_size(data)
        return value >> 1 ^ -(value & 1)
    if type_ == STRUCT:
        struct, number = {}, 0
        while header := next(data):
            number = number + (header >> 4) if header >> 4 else _read(data, I16)
            kind = header & 15
            struct[number] = kind, None if kind <= FALSE else _read(data, kind)
        return struct
    if type_ in (LIST, SET):
        header = next(data)
        size = _read_size(data) if header >> 4 == 15 else header >> 4
        return header & 15, [_read(data, header & 15) for _ in range(size)]
    return bytes(islice(data, _read_size(data) if type_ == BINARY else 8 if type_ == DOUBLE else 1))


def _write_size(out: bytearray, value: int) -> None:
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)


def _write(out: bytearray, type_: int, value: Any) -> None:
    if I16 <= type_ <= I64:
        _write_size(out, value << 1 ^ value >> 63)
    elif type_ == STRUCT:
        last = 0
        for number, (kind, field) in sorted(value.items()):
            near = 0 < number - last <= 15
            out.append((number - last) << 4 | kind if near else kind)
            if not near:
                _write(out, I16, number)
            if kind > FALSE:
                _write(out, kind, field)
            last = number
        out.append(0)
    elif type_ in (LIST, SET):
        kind, elements = value
        out.append(min(len(elements), 15) << 4 | kind)
        if len(elements) >= 15:
            _write_size(out, len(elements))
        for element in elements:
            _write(out, kind, element)
    else:
        if type_ == BINARY:
            _write_size(out, len(value))
        out += value


# Spark, for one, takes these for the schema, and would not see a new column.
_SCHEMAS = re.compile(
    rb"ARROW:schema|org\.apache\.spark\.sql\.parquet\.row\.metadata|(parquet\.)?avro\.schema"
    rb"|iceberg\.schema|parquet\.proto\..*|thrift\..*|pig\.schema|writer\.model\.name|huggingface"
)


def carried_over(metadata: Mapping[bytes, bytes], untouched: Collection[str]) -> dict[bytes, bytes]:
    """`untouched` are the columns that the result has just as the input had them."""
    kept = {key: value for key, value in metadata.items() if not _SCHEMAS.fullmatch(key)}
    for key, prune in ((b"pandas", _prune_pandas), (b"geo", _prune_geo)):
        try:
            if (described := json.loads(kept.pop(key))) and prune(described, untouched):
                kept[key] = json.dumps(described).encode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # it is absent, or nobody could have read it
    return kept


def _prune_pandas(described: dict[str, list[object]], untouched: Collection[str]) -> bool:
    columns = described["columns"]
    described["columns"] = [
        c for c in columns if isinstance(c, dict) and c["field_name"] in untouched
    ]
    # An index that is a range is described in place, and pandas ignores it if rows were dropped.
    indexes = described["index_columns"]
    described["index_columns"] = [i for i in indexes if isinstance(i, dict) or i in untouched]
    return True


def _prune_geo(described: dict[str, dict[str, object]], untouched: Collection[str]) -> bool:
    described["columns"] = {n: c for n, c in described["columns"].items() if n in untouched}
    return str(described["primary_column"]) in described["columns"]
