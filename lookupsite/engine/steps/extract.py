"""The extract rule: a key of a JSON object in a field, or a pattern's first group."""

import ast
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias, cast

import msgspec
import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Mask, Text
from lookupsite.engine.columns.column import LIST, OBJECT, Column, column_of, encode
from lookupsite.engine.documents.document import Document, ExtractRule
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.tokens import dumps, loads, read_tokens
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.queries import elements_of, queries_of
from lookupsite.engine.matching.version_table import Tables
from lookupsite.engine.names import visible
from lookupsite.engine.steps.base import Effect, Step
from lookupsite.engine.steps.fields import Fields
from lookupsite.engine.steps.outputs import fold_lists, or_fallback, rule_constant
from lookupsite.engine.values.patterns import compile_pattern, naming_first_group
from lookupsite.engine.values.text import trim

Members: TypeAlias = dict[str, msgspec.Raw]

_MEMBERS, _ELEMENTS = msgspec.json.Decoder(Members), msgspec.json.Decoder(list[Members])
_WORTH_SCANNING = 100  # cells
_DEEPEST = 200  # levels: msgspec, which reads lists later, has a limit
_PYTHON_WORD = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\b(?:None|True|False)\b""")


class ExtractStep(Step[ExtractRule]):
    def __init__(self, rule: ExtractRule, document: Document, tables: Tables) -> None:
        super().__init__(rule, document, tables)
        self._fallback = rule_constant(rule.default, rule.field, document)
        if rule.pattern:
            compile_pattern(rule.pattern)
            self._named = naming_first_group(rule.pattern, "value")  # Arrow takes only named groups
            compile_pattern(self._named)

    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        given = fields.read(self.rule.source)
        if given.has_lists and self.rule.json_key:
            given = replace(given, column=self._pairs_as_objects(given.column))
        elements = elements_of(queries_of([given], fields.size)[0]) if given.has_lists else None
        found = self._extract(elements.queries.inputs[0] if elements else given)
        real = replace(given, column=found).filled
        column = or_fallback(found, real, self._fallback)
        if elements:
            chosen = elements.queries.values(0)
            column, real = fold_lists(column.at(chosen), real[chosen], elements)
        codes = given.column.codes
        rule = self.rule
        written = fields.write(rule.field, column.at(codes), real[codes], active, rule.write)
        return Effect(active, [written])

    def _extract(self, given: Input) -> Column:
        if not self.rule.pattern:
            tokens = self._members(trim(arrays.only(given.column.plain, given.filled)))
            return read_tokens(tokens, np.arange(len(tokens), dtype=np.int32))
        found = pc.extract_regex(given.as_written(), self._named)
        return column_of(arrays.only(found.field(0), arrays.to_mask(found.is_valid())))

    def _members(self, texts: Text) -> Text:
        """`_member` of each. Those that are plainly objects are read all at once."""
        if len(texts) < _WORTH_SCANNING:
            return arrays.texts(map(self._member, texts.to_pylist()))
        objects, key = (
            Objects.of(_with_braces(texts), may_be_invalid=True),
            self.rule.json_key or "",
        )
        is_read, found = (objects.depths > 0) & (objects.depths < _DEEPEST), objects.find(key)
        is_left = ~is_read & (arrays.lengths(texts) > 0)
        if (lacks_key := is_read & (found < 0)).any():
            alike = [n for n in objects.encoded_keys if n != key and _loose(n) == _loose(key)]
            if len(alike) == 1:
                found = np.where(lacks_key, objects.find(alike[0]), found)
            is_left |= lacks_key & (len(alike) > 1)
        tokens = objects.tokens(found)
        left = encode(arrays.take(texts, rows := is_left.nonzero()[0]))
        others = arrays.texts(map(self._member, left.values.to_pylist()))
        return arrays.replace(tokens, rows, arrays.take(others, left.codes))

    def _member(self, text: str) -> str:
        """The JSON text of the key's value, or nothing."""
        members = members_of(text)
        return str(members.get(_find_key(self.rule.json_key or "", members), b""), "utf-8")

    def _pairs_as_objects(self, column: Column) -> Column:
        """Unless the key is one of each pair's own, such as `value`."""
        kinds, key = column.kinds.copy(), self.rule.json_key or ""
        for row in (kinds == LIST).nonzero()[0].tolist():
            elements = _elements(column.plain[row].as_py())
            if elements is not None and (pairs := _pairs(elements)) is not None:
                is_own = any(key in each for each in elements)
                kinds[row] = LIST if is_own and _find_key(key, pairs) not in pairs else OBJECT
        return replace(column, kinds=kinds)


def members_of(trimmed: str) -> Members:
    """Those of a JSON object, which may lack its braces as Azure's tags do, or be a list of keys
    and values as Google's labels are. It may be written as Python prints it."""
    if trimmed.startswith("["):
        return _pairs(_elements(trimmed) or []) or {}
    return _decode(trimmed if trimmed.startswith("{") else f"{{{trimmed}}}", _MEMBERS) or {}


def _find_key(key: str, members: Members) -> str:
    if key in members:
        return key
    loose = _loose(key)
    return next((name for name in members if _loose(name) == loose), key)


def _loose(key: str) -> str:
    return visible(key).strip().casefold()


def _with_braces(trimmed: Text) -> Text:
    """Around the cells that start with a key."""
    if not (is_bare := pc.starts_with(trimmed, '"')).true_count:
        return trimmed
    opening, closing, nothing = arrays.texts(["{", "}", ""])
    return pc.if_else(
        is_bare, pc.binary_join_element_wise(opening, trimmed, closing, nothing), trimmed
    )


def _elements(text: str) -> list[Members] | None:
    return cast(list[Members] | None, _decode(text, _ELEMENTS))


def _pairs(elements: list[Members]) -> Members | None:
    """None unless each element has a key and a value."""
    pairs = {}
    for element in elements:
        key, value = (element.get(_find_key(word, element)) for word in ("key", "value"))
        if key is None or value is None:
            return None
        pairs[str(loads(key))] = value
    return pairs


def _decode(text: str, decoder: msgspec.json.Decoder[Any]) -> Any:
    with suppress(msgspec.DecodeError, RecursionError):
        return loads(text, decoder)
    if "'" in text:
        with suppress(msgspec.DecodeError, RecursionError, SyntaxError, ValueError):
            return loads(_PYTHON_WORD.sub(_as_json, text), decoder)
    return None


def _as_json(word: re.Match[str]) -> str:
    is_plain = word[0][0] in "'\"" and "\\" not in word[0]
    return dumps(word[0][1:-1] if is_plain else ast.literal_eval(word[0]))
