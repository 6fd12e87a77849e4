"""Reading a field of JSON records: `a.b` is the key "a.b" if there is one, else the path."""

import re
from collections.abc import Iterator

import numpy as np

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Text
from lookupsite.tabular.jsontext.objects import OPEN, OPEN_LIST, Objects
from lookupsite.tabular.jsontext.tokens import (
    join_lists,
    read_tokens,
    split_lists,
    write_tokens,
)

_DOT = re.compile(r"(?<=[^.])\.(?=[^.\s])")  # not the one in "No. of items"


def splits(path: str) -> Iterator[tuple[str, str]]:
    """Each way to read `path` as a key and a path inside it, the longest key first."""
    dots = [dot.start() for dot in _DOT.finditer(path)]
    return ((path[:at], path[at + 1 :]) for at in reversed(dots))


def tokens_at(objects: Objects, path: str) -> Text:
    """The JSON text of each record's value, or an empty cell where it has none."""
    tokens = objects.tokens(objects.find(path))
    for key, rest in splits(path):
        parents = np.where(arrays.lengths(tokens) == 0, objects.find(key), -1)
        openers = objects.openers(parents)
        if len(rows := (openers == OPEN).nonzero()[0]):
            inner = Objects(objects.buffer, *objects.spans(parents[rows]))
            tokens = arrays.replace(tokens, rows, tokens_at(inner, rest))
        if len(rows := (openers == OPEN_LIST).nonzero()[0]):
            tokens = arrays.replace(tokens, rows, _in_each(objects.tokens(parents[rows]), rest))
    return tokens


def elements_as_objects(lists: Text) -> tuple[Objects, Array]:
    elements, counts = split_lists(lists)
    return Objects.of(write_tokens(elements)), counts


def _in_each(lists: Text, path: str) -> Text:
    """For each array of objects, the array of their values."""
    objects, counts = elements_as_objects(lists)
    found = tokens_at(objects, path)
    return join_lists(read_tokens(found, np.arange(len(found))), counts).plain
