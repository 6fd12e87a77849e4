"""The extract rule: a key of a JSON object in a field, or a pattern's first group."""

from dataclasses import replace

import msgspec
import numpy as np
import pyarrow.compute as pc

from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Mask
from lookupsite.tabular.column import Column, column_of
from lookupsite.tabular.jsontext.tokens import loads, read_tokens
from rules.engine.document import ExtractRule
from rules.engine.fields import Fields
from rules.engine.inputs import Input
from rules.engine.patterns import compile_pattern
from rules.engine.probes import elements_of, probes_of
from rules.engine.steps.base import Effect
from rules.engine.steps.outputs import fallback_for, fold_lists, or_fallback

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class ExtractStep:
    def __init__(self, rule: ExtractRule) -> None:
        self._rule, self._fallback = rule, fallback_for(rule.default)
        if rule.pattern:
            group = "?:" if compile_pattern(rule.pattern).groups else ""
            self._whole = f"^(?s:.*?)({group}{rule.pattern})(?s:.*)$"
            compile_pattern(self._whole)

    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        given = fields.read(self._rule.source)
        elements = elements_of(probes_of([given], fields.size)[0]) if given.has_lists else None
        found = self._extract(elements.probes.inputs[0] if elements else given)
        real = replace(given, column=found).filled
        column = or_fallback(found, real, self._fallback)
        if elements:
            chosen = elements.probes.values(0)
            column, real = fold_lists(column.at(chosen), real[chosen], elements)
        codes = given.column.codes
        return Effect(
            active,
            [
                fields.write(
                    self._rule.field, column.at(codes), real[codes], active, self._rule.write
                )
            ],
        )

    def _extract(self, given: Input) -> Column:
        if not self._rule.pattern:
            tokens = arrays.texts(map(self._member, given.plain.to_pylist()))
            return read_tokens(tokens, np.arange(len(tokens), dtype=np.int32))
        cells = given.text(fold=False)
        found = arrays.to_mask(pc.match_substring_regex(cells, self._rule.pattern))
        return column_of(pc.replace_substring_regex(arrays.only(cells, found), self._whole, r"\1"))

    def _member(self, text: str) -> str:
        """The JSON text of the key's value, or nothing."""
        key, members = self._rule.json_key or "", members_of(text)
        if key not in members:
            loose = key.strip().casefold()
            key = next((name for name in members if name.strip().casefold() == loose), key)
        return str(members.get(key, b""), "utf-8")


def members_of(trimmed: str) -> dict[str, msgspec.Raw]:
    """Those of a JSON object, which may lack its braces as Azure's tags do."""
    try:
        return dict(loads(trimmed if trimmed.startswith("{") else f"{{{trimmed}}}", _MEMBERS))
    except (msgspec.DecodeError, RecursionError):
        return {}
