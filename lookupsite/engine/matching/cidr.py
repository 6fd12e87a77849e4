"""The input is an address in the cell's network."""

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask
from lookupsite.engine.documents.document import Document, Match
from lookupsite.engine.matching.inputs import AN_ADDRESS_OR_INTEGER, Input
from lookupsite.engine.matching.intervals import Bounds, IntervalOperator
from lookupsite.engine.matching.operator import need_of
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.addresses import parse_addresses
from lookupsite.engine.values.text import compared
from lookupsite.errors import Refusal


class Cidr(IntervalOperator):
    label = "is in the network in"
    example = "10.1.2.3 matches 10.1.0.0/16"

    def __init__(self, table: Table, match: Match, document: Document) -> None:
        super().__init__(table, match, document)
        self.needs = need_of("ip", self.cells if self._is_typed else self.cells[:0])

    def bounds(self) -> Bounds:
        cells = compared(self.cells, self.table.empty_values)
        networks = parse_addresses(cells, self._is_typed)
        if (bad := ~networks.valid & (arrays.lengths(cells) > 0)).any():
            raise Refusal(
                f"{quoted(cells[int(bad.argmax())].as_py())} in column {quoted(self.match.column)} "
                "is not an address or a network. "
                "Correct it, or list it in the lookup's empty_values.",
                "bad_pattern",
            )
        valid = networks.valid
        return Bounds(networks.first, networks.last, valid, valid, networks.host_bits, valid, valid)

    def points(self, given: Input) -> tuple[Array, Mask]:
        addresses = given.addresses(self.needs == AN_ADDRESS_OR_INTEGER)
        return addresses.first, addresses.host_bits == 0

    @property
    def _is_typed(self) -> bool:
        return self.table.columns[self.match.column].type == "ip"
