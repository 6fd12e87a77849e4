"""Setting and removing fields of JSON records. Everything else is copied as it was written."""

from collections.abc import Container, Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Text
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.paths import elements_as_objects, splits
from lookupsite.engine.formats.json.scanner import (
    CLOSE,
    COLON,
    COMMA,
    KEY,
    OPEN,
    OPEN_LIST,
    VALUE,
    VALUE_END,
)
from lookupsite.engine.formats.json.tokens import dumps, join_lists, read_tokens
from lookupsite.engine.kernels.intrinsics import copy
from lookupsite.engine.kernels.jit import Bytes, Ints, Longs, OutBytes, OutInts, OutLongs, kernel

_NULL = ord("n")
_KEPT, _REMOVED = 0, 1  # any higher action is 2 more than the position of a new value


def edit(
    objects: Objects,
    values: Mapping[str, Text],
    removed: Sequence[str] = (),
    end: str = "",
    literal: Container[str] = (),
) -> Text:
    """The records, each followed by `end`. `values` is JSON text by path; empty sets nothing."""
    places = {path: place for place, path in enumerate(values)}
    for place, path in enumerate([*values, *removed]):
        # A path inside a value that is itself new needs that value in place first.
        if any(places.get(key, place) < place for key, _ in splits(path)):
            pairs = list(values.items())
            halfway = Objects.of(edit(objects, dict(pairs[:place]), literal=literal))
            return edit(halfway, dict(pairs[place:]), removed, end, literal)
    own: dict[str, Text] = {}
    inner: dict[str, dict[str, Text]] = {}
    for path, tokens in values.items():
        if path in literal or not splits(path):
            own[path] = tokens
        else:
            _route(objects, path, tokens, own, inner)
    inner_removed: dict[str, list[str]] = {}
    for path in removed:
        for key, rest in splits(path):
            inner_removed.setdefault(key, []).append(rest)
            inner.setdefault(key, {})
    for key, nested in inner.items():
        edited = _edit_inside(objects, key, nested, inner_removed.get(key, []))
        own[key] = _or_else(own[key], edited) if key in own else edited
    return rewrite(objects, own, removed, end)


def _route(
    objects: Objects,
    path: str,
    tokens: Text,
    own: dict[str, Text],
    inner: dict[str, dict[str, Text]],
) -> None:
    """Decide for each record whether `path` is one of its own keys, or lies inside which."""
    ways = splits(path)
    flat = (objects.find(path) >= 0) | (arrays.lengths(tokens) == 0)
    left = ~flat
    for key, rest in ways:
        openers = objects.openers(objects.find(key))
        inside = left & (openers == OPEN)
        if key == ways[-1][0]:  # a missing parent is made; one that holds a value is never lost
            vacant = (openers == 0) | (openers == _NULL)
            inside |= left & vacant & (arrays.lengths(own[key]) == 0 if key in own else True)
        if inside.any():
            inner.setdefault(key, {})[rest] = arrays.only(tokens, inside)
            left &= ~inside
    own[path] = arrays.only(tokens, flat | left)


def _edit_inside(objects: Objects, key: str, values: dict[str, Text], removed: list[str]) -> Text:
    parents = objects.find(key)
    openers = objects.openers(parents)
    touched = (openers == OPEN) & bool(removed)
    for tokens in values.values():
        touched |= arrays.lengths(tokens) > 0
    children = Objects(objects.buffer, *objects.spans(np.where(openers == OPEN, parents, -1)))
    edited = arrays.only(edit(children, values, removed), touched)
    if removed and len(rows := (openers == OPEN_LIST).nonzero()[0]):
        elements, counts = elements_as_objects(objects.tokens(parents[rows]))
        cleaned = read_tokens(edit(elements, {}, removed), np.arange(counts.sum()))
        edited = arrays.replace(edited, rows, join_lists(cleaned, counts).plain)
    return edited


def _or_else(tokens: Text, others: Text) -> Text:
    return pc.if_else(arrays.to_arrow(arrays.lengths(tokens) > 0), tokens, others)


def rewrite(objects: Objects, values: Mapping[str, Text], removed: Sequence[str], end: str) -> Text:
    size = len(objects.starts)
    actions = np.zeros(len(objects.members), np.int32)
    found = np.array([objects.find(key) for key in values], np.int64).reshape(len(values), size)
    for key in removed:
        objects.find(key, actions)
    keys = [dumps(key) for key in values]
    new = arrays.concat([*values.values(), arrays.texts([*keys, end])])
    room = len(arrays.content(new)) + size * (
        len("".join([*keys, end]).encode()) + 2 * len(keys) + 2
    )
    offsets = arrays.empty(size + 1, np.int64)
    out = arrays.empty(int((objects.ends - objects.starts).sum()) + room, np.uint8)
    spans = objects.buffer, objects.starts, objects.ends, objects.firsts, objects.members.ravel()
    _write(*spans, actions, found.ravel(), len(keys), *arrays.parts(new), offsets, out)
    return arrays.text_of(offsets, out)


@kernel
def _write(
    data: Bytes,
    starts: Longs,
    ends: Longs,
    firsts: Longs,
    members: Ints,
    actions: OutInts,
    found: Longs,
    fields: int,
    offsets: Longs,
    new: Bytes,
    out_ends: OutLongs,
    out: OutBytes,
) -> None:
    """`new` holds each field's value for each object, then each field's key, then the ending."""
    size = len(starts)
    keys = fields * size
    out_ends[0] = at = 0
    for i in range(size):
        if starts[i] < ends[i] and data[starts[i]] != OPEN:
            out_ends[i + 1] = at = copy(out, at, data, starts[i], ends[i])
            continue
        for value in range(i, keys, size):
            if found[value] >= 0 and offsets[value] < offsets[value + 1]:
                actions[found[value]] = value + 2
        out[at] = OPEN
        at = opened = at + 1
        member = firsts[i]
        while member < firsts[i + 1]:
            action, start = actions[member], members[4 * member + KEY] - 1
            if action == _KEPT:
                while member + 1 < firsts[i + 1] and actions[member + 1] == _KEPT:
                    member += 1
                at = copy(out, at, data, start, members[4 * member + VALUE_END])
            elif action != _REMOVED:
                at = copy(out, at, data, start, members[4 * member + VALUE])
                at = copy(out, at, new, offsets[action - 2], offsets[action - 1])
            out[at] = COMMA
            at += action != _REMOVED
            member += 1
        for field in range(fields):
            value = field * size + i
            if found[value] < 0 and offsets[value] < offsets[value + 1]:
                at = copy(out, at, new, offsets[keys + field], offsets[keys + field + 1])
                out[at] = COLON
                at = copy(out, at + 1, new, offsets[value], offsets[value + 1]) + 1
                out[at - 1] = COMMA
        at += at == opened
        out[at - 1] = CLOSE
        out_ends[i + 1] = at = copy(
            out, at, new, offsets[keys + fields], offsets[keys + fields + 1]
        )
