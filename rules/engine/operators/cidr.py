"""The input is an address in the cell's network."""

from lookupsite.errors import Refusal
from lookupsite.tabular import arrays
from lookupsite.tabular.arrays import Array, Mask
from lookupsite.tabular.names import quoted
from lookupsite.tabular.table import Table
from lookupsite.tabular.values.addresses import parse_addresses
from lookupsite.tabular.values.text import compared
from rules.engine.document import Document, Match
from rules.engine.inputs import AN_ADDRESS_OR_INTEGER, Input
from rules.engine.operators.base import need_of
from rules.engine.operators.intervals import Bounds, IntervalOperator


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
