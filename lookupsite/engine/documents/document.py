"""A pipeline as one document: what the API, the forms and YAML files all describe.

Each rule type has a struct here, which says what it reads and writes and checks its keys. Its step
is apart, in `steps/`, because the models import this module and Numba is slow to load.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, TypeAlias, get_args

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from lookupsite.engine.documents.formulas import FormulaError, formula_fields, parse_formula
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.names import alike_names, quoted

Name = Annotated[str, Meta(min_length=1, max_length=200)]
FieldName = Annotated[str, Meta(min_length=1, max_length=1000)]
Places = Annotated[int, Meta(ge=0, le=30)]
FieldNames = Annotated[list[FieldName], Meta(max_length=20)]
FieldType: TypeAlias = Literal["text", "number", "date", "datetime", "boolean"]
Scalar: TypeAlias = str | int | float | bool
Write: TypeAlias = Literal["always", "if_empty"]
Problems: TypeAlias = Iterator[tuple[str, str]]  # the path within the rule, and what is wrong there


class DocumentStruct(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Filter(DocumentStruct, frozen=True, kw_only=True, omit_defaults=True):
    """A condition on one field, or a group of filters under `all` or `any`."""

    field: FieldName | None = None
    op: str | None = None
    value: Scalar | list[Scalar] | None = None
    ignore_case: bool = False
    all: "list[Filter] | None" = None
    any: "list[Filter] | None" = None


class Match(DocumentStruct, frozen=True, kw_only=True, omit_defaults=True):
    field: FieldName | None = None
    value: Scalar | None = None
    now: bool = False  # in place of a field: the time of the request, or of the run's creation
    column: FieldName
    end_column: FieldName | None = None
    op: str | None = None
    ignore_case: bool = False
    as_number: bool = False  # an exact match on a text column, in which 012 is 12
    separator: Annotated[str, Meta(min_length=1, max_length=10)] = "|"


class Output(DocumentStruct, frozen=True, kw_only=True, omit_defaults=True):
    field: FieldName
    column: FieldName | None = None
    value: Scalar | None = None
    default: Scalar | None = None
    write: Write = "always"


class BaseRule(DocumentStruct, frozen=True, kw_only=True, tag_field="type"):
    name: Name
    description: str = ""
    enabled: bool = True
    when: Filter | None = None
    can_miss: ClassVar[bool] = False  # it may find nothing to write, which a preview counts

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def fields_used(self) -> list[str]:
        """The fields that the rule reads, apart from those of its filter."""
        return []

    @property
    def outputs(self) -> list[Output]:
        """The fields that the rule writes by name."""
        return []

    def problems(self) -> Problems:
        """The mistakes that the types of its keys do not catch."""
        yield from ()


class LookupRule(BaseRule, frozen=True, kw_only=True, tag="lookup"):
    lookup: Name
    version: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    match: Annotated[list[Match], Meta(min_length=1, max_length=32)]
    pick: Literal["best", "first", "all", "split"] = "best"
    output: list[Output] = []
    # With no `output`: by column, the fields that have kept a renamed column's old name.
    output_names: dict[FieldName, FieldName] = {}
    # Of a split:
    share: FieldName | None = None  # a column
    share_by: FieldName | None = None  # a field, whose direct spend gives the shares
    amounts: FieldNames = []
    round: Places | None = None

    @property
    def fields_used(self) -> list[str]:
        matched = [match.field for match in self.match if match.field]
        return [*matched, *self.amounts, *filter(None, [self.share_by])]

    @property
    def outputs(self) -> list[Output]:
        return self.output

    @property
    def matched_columns(self) -> list[str]:
        names = (name for match in self.match for name in (match.column, match.end_column))
        return list(dict.fromkeys(filter(None, names)))

    def outputs_from(self, columns: list[str]) -> list[Output]:
        """A rule that names no outputs adds each of the columns that it does not match on."""
        names, matched = self.output_names, self.matched_columns
        return self.output or [
            Output(field=names.get(n, n), column=n) for n in columns if n not in matched
        ]

    def columns_used(self, columns: list[str]) -> set[str]:
        written = {output.column for output in self.outputs_from(columns)}
        return {name for name in (*self.matched_columns, *written, self.share) if name}

    def with_columns_renamed(self, names: dict[str, str]) -> "LookupRule":
        """It reads the same cells, and writes the same fields."""

        def new(name: Any) -> Any:
            return names.get(name, name)

        fields = {} if self.output else {old: old for old in names} | self.output_names
        fields = {name: to for name, to in fields.items() if name not in self.matched_columns}
        return replace(
            self,
            match=[
                replace(m, column=new(m.column), end_column=new(m.end_column)) for m in self.match
            ],
            output=[replace(each, column=new(each.column)) for each in self.output],
            output_names={new(n): to for n, to in fields.items() if new(n) != to},
            share=new(self.share),
        )

    def problems(self) -> Problems:
        for n, match in enumerate(self.match):
            if (match.field is not None) + (match.value is not None) + match.now != 1:
                yield (
                    f".match[{n}]",
                    "A match takes either a “field” or a constant “value”, or “now”",
                )
            if match.end_column and match.op not in (None, "range"):
                yield f".match[{n}]", "“end_column” goes only with the operator range"
            if match.as_number and match.op not in (None, "exact"):
                yield f".match[{n}]", "“as_number” goes only with the operator exact"
        for n, output in enumerate(self.output):
            if (output.column is None) == (output.value is None):
                yield f".output[{n}]", "An output takes either a “column” or a constant “value”"
        yield from self._split_problems()

    def _split_problems(self) -> Problems:
        for key in ("share", "share_by", "amounts", "round"):
            if self.pick != "split" and getattr(self, key) not in (None, []):
                yield f".{key}", f"“{key}” goes only with “pick: split”"
        if self.share and self.share_by:
            yield ".share_by", "A split takes either “share” or “share_by”"
        if self.share_by and not self.output:
            yield ".output", "“share_by” needs an output, whose field says whose spend a record is"
        for n, amount in enumerate(self.amounts):
            if alike_names(amount, [*self.amounts[:n], *(each.field for each in self.output)]):
                yield f".amounts[{n}]", f"The rule would write {quoted(amount)} twice"


class ExtractRule(BaseRule, frozen=True, kw_only=True, tag="extract"):
    source: FieldName = field(name="from")
    json_key: FieldName | None = None
    pattern: FieldName | None = None
    field: FieldName
    default: Scalar | None = None
    write: Write = "always"
    can_miss: ClassVar[bool] = True

    @property
    def fields_used(self) -> list[str]:
        return [self.source]

    @property
    def outputs(self) -> list[Output]:
        return [Output(field=self.field, default=self.default, write=self.write)]

    def problems(self) -> Problems:
        if (self.json_key is None) == (self.pattern is None):
            yield "", "An extract rule takes either “json_key” or “pattern”"


class SetRule(BaseRule, frozen=True, kw_only=True, tag="set"):
    field: FieldName
    value: Scalar | None = None
    formula: str | None = None
    round: Places | None = None
    default: Scalar | None = None
    write: Write = "always"

    @property
    def template(self) -> tuple[list[str], list[str]]:
        """The pieces of plain text, and the fields in braces between them."""
        parts = re.split(r"\{([^{}]+)\}", "" if self.value is None else as_text(self.value))
        return parts[::2], [name.strip() or name for name in parts[1::2]]

    @property
    def fields_used(self) -> list[str]:
        return self.template[1] if self.formula is None else formula_fields(self.formula)

    @property
    def outputs(self) -> list[Output]:
        return [Output(field=self.field, value=self.value, default=self.default, write=self.write)]

    def problems(self) -> Problems:
        if (self.value is None) == (self.formula is None):
            yield "", "A set rule takes either “value” or “formula”"
        for key in ("round", "default"):
            if self.formula is None and getattr(self, key) is not None:
                yield f".{key}", f"“{key}” goes only with a “formula”"
        try:
            parse_formula("0" if self.formula is None else self.formula)
        except FormulaError as error:
            yield ".formula", error.message


class DropRule(BaseRule, frozen=True, kw_only=True, tag="drop"):
    def problems(self) -> Problems:
        if self.when is None:
            problem = f"The drop rule {quoted(self.name)} has no filter"
            yield ".when", f"{problem}, so it would drop every record. Give it a “when”"


Rule: TypeAlias = LookupRule | ExtractRule | SetRule | DropRule
RULE_TYPES = {each.__struct_config__.tag: each for each in get_args(Rule)}


class TotalsSpec(DocumentStruct, frozen=True, kw_only=True):
    """What a run adds up: the fields in `sum`, for each combination of the values of `by`."""

    by: FieldNames = []
    sum: FieldNames = []


class Document(DocumentStruct, frozen=True, kw_only=True):
    name: Name
    description: str = ""
    tags: list[str] = []
    notify: list[str] = []
    bypass: bool = False
    when: Filter | None = None
    file_options: FileOptions = FileOptions()
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    empty_values: list[str] = []
    aliases: dict[FieldName, list[FieldName]] = {}
    weight: FieldName | None = None
    types: dict[FieldName, FieldType] = {}
    totals: TotalsSpec | None = None
    remove_fields: list[FieldName] = []
    optional_fields: list[FieldName] = []  # that a file may lack, and that are then empty
    rules: list[Rule]

    @property
    def lookup_rules(self) -> list[LookupRule]:
        """The lookup rules that are switched on."""
        return [rule for rule in self.rules if isinstance(rule, LookupRule) and rule.enabled]


def to_data(document: Document | Rule) -> dict[str, Any]:
    data: dict[str, Any] = msgspec.to_builtins(document)
    return data


def without_defaults(part: Document | Rule) -> dict[str, Any]:
    """`to_data`, less the keys that only repeat their default."""
    data = to_data(part)
    for each in msgspec.structs.fields(part):
        default = each.default_factory() if callable(each.default_factory) else each.default
        if getattr(part, each.name) == default:
            del data[each.encode_name]
    return data


def as_text(value: Scalar) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def is_split(rule: BaseRule) -> bool:
    """Such a rule has no match rate: most records are meant to find no row, and to stay whole."""
    return isinstance(rule, LookupRule) and rule.pick == "split"
