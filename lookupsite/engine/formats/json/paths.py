"""Reading a field of JSON records: `a.b` is the key "a.b" if there is one, else the path."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.scanner import OPEN, OPEN_LIST
from lookupsite.engine.formats.json.tokens import join_lists, read_tokens, split_lists, write_tokens

_DOT = re.compile(r"(?<=[^.])\.(?=[^.\s])")  # not the one in "No. of items"


@lru_cache(maxsize=4096)
def splits(path: str) -> tuple[tuple[str, str], ...]:
    """Each way to read `path` as a key and a path inside it, the longest key first."""
    dots = [dot.start() for dot in _DOT.finditer(path)]
    return tuple((path[:at], path[at + 1 :]) for at in reversed(dots))


def tokens_at(objects: Objects, path: str) -> Text:
    """The JSON text of each record's value, or an empty cell where it has none."""
    starts, ends, lists = _locate(objects, path)
    tokens = arrays.gather(objects.buffer, starts, ends)
    for rows, found in lists:
        tokens = arrays.replace(tokens, rows, found)
    return tokens


class _Located(NamedTuple):
    starts: Array
    ends: Array
    lists: list[tuple[Array, Text]]  # values from inside arrays lie nowhere: their records and text


def _locate(objects: Objects, path: str) -> _Located:
    starts, ends = objects.spans(objects.find(path))
    lists: list[tuple[Array, Text]] = []
    for key, rest in splits(path):
        begins, stops = objects.spans(objects.find(key))
        openers = objects.buffer[begins] * ((starts == ends) & (begins < stops))
        if len(rows := (openers == OPEN).nonzero()[0]):
            inner = Objects(objects.buffer, begins[rows], stops[rows])
            starts[rows], ends[rows], deeper = _locate(inner, rest)
            lists += [(rows[places], found) for places, found in deeper]
        if len(rows := (openers == OPEN_LIST).nonzero()[0]):
            lists.append(
                (rows, _in_each(arrays.gather(objects.buffer, begins[rows], stops[rows]), rest))
            )
    return _Located(starts, ends, lists)


def elements_as_objects(lists: Text) -> tuple[Objects, Array]:
    elements, counts = split_lists(lists)
    return Objects.of(write_tokens(elements)), counts


def _in_each(lists: Text, path: str) -> Text:
    """For each array of objects, the array of their values."""
    objects, counts = elements_as_objects(lists)
    found = tokens_at(objects, path)
    return join_lists(read_tokens(found, np.arange(len(found))), counts).plain
