"""The input's host is the cell's domain, or lies under it."""

import numpy as np
import pyarrow.compute as pc

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Text
from lookupsite.engine.columns.hash_index import KeyIndex, index_keys
from lookupsite.engine.matching.buckets import Pairs
from lookupsite.engine.matching.inputs import Input
from lookupsite.engine.matching.terms import TermOperator
from lookupsite.engine.tables.table import Index
from lookupsite.engine.values.hosts import domain_names, hosts_in, suffixes_of
from lookupsite.engine.values.text import compared


class Domain(TermOperator):
    """A cell that starts with `*.` or `.` matches only the names under it."""

    label = "is in the domain in"
    example = "https://a.example.com/x matches example.com, but notexample.com does not"
    has_case = False

    def compared_cells(self) -> Text:
        names = domain_names(compared(self.cells, self.table.empty_values))
        starred = arrays.to_mask(pc.starts_with(names, "*.")).nonzero()[0]
        return arrays.replace(names, starred, pc.ascii_ltrim(arrays.take(names, starred), "*"))

    def build(self, terms: Text) -> Index:
        sizes = arrays.lengths(terms)
        is_dotted = arrays.to_mask(pc.starts_with(terms, "."))
        shortest = max((sizes - is_dotted)[sizes > 0].min(initial=1 << 30), 1)
        facts = np.array([shortest, sizes.max(initial=0), is_dotted.any()], np.int64)
        return {"slots": index_keys(terms)[0].slots, "facts": facts}

    def rank_terms(self, terms: Text) -> Array:
        return -arrays.lengths(terms).astype(np.int32)

    def find(self, inputs: Text) -> Pairs:
        shortest, longest, any_dotted = self.stored["facts"].tolist()
        hosts = hosts_in(inputs)
        offsets, data = arrays.parts(hosts)
        values, starts, ends = suffixes_of(hosts, shortest, longest)
        if any_dotted:
            inner = (starts > offsets[values]).nonzero()[0]
            values, ends = np.append(values, values[inner]), np.append(ends, ends[inner])
            starts = np.append(starts, starts[inner] - 1)
        terms = KeyIndex(self.terms, self.stored["slots"]).find_spans(data, starts, ends)
        found = (terms >= 0).nonzero()[0]
        return values[found], terms[found]

    def draft(self, given: Input) -> str | None:
        return str(hosts_in(given.trimmed)[0].as_py()) or None
