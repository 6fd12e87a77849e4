"""Making or updating many lookups from one template file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
from django.conf import settings
from django.db import transaction

from enrichment.models import Lookup, LookupVersion, fold
from enrichment.services.versions import add_version, create_lookup
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.formats.file_sets import opened_table
from lookupsite.engine.formats.options import Expected
from lookupsite.engine.formats.reader import inspect_file, naming_guesses
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.columns import (
    column_named,
    known_names,
    names_are_final,
)
from lookupsite.engine.tables.rows import whole_rows
from lookupsite.engine.tables.specs import ImportSpec, TemplatePart
from lookupsite.engine.tables.templates import FIELDS, KEY, TYPE, count_types, map_fields
from lookupsite.errors import Refusal
from lookupsite.files.models import StoredFile

EMPTY_TEMPLATE = (",".join(FIELDS) + "\r\n").encode()


@dataclass(frozen=True)
class TemplateChoices:
    spec: ImportSpec  # its key names the custom columns that join Lookup Key
    default_type: str = ""
    mapping: Mapping[str, str] = field(default_factory=dict)
    custom: Sequence[str] | None = None


@dataclass(frozen=True)
class Planned:
    name: str
    rows: int
    existing: Lookup | None
    spec: ImportSpec


def upload_template(file: StoredFile, choices: TemplateChoices) -> list[Lookup]:
    plans = plan_template(file, choices)
    description = f"Template upload of {file.name}"
    ids = {}
    with transaction.atomic():
        for plan in sorted(plans, key=lambda plan: fold(plan.name)):  # one order of locking
            if lookup := plan.existing:
                add_version(lookup, file, plan.spec, description)
            else:
                lookup = create_lookup(plan.name, file, plan.spec, version_description=description)
            ids[plan.name] = lookup.id
    lookups = Lookup.objects.for_listing().in_bulk(ids.values())
    return [lookups[ids[plan.name]] for plan in plans]


def plan_template(file: StoredFile, choices: TemplateChoices) -> list[Planned]:
    """What the file will do to each lookup. It is read whole, so its limit is a lower one."""
    limits = replace(lookup_limits(), file_bytes=settings.MAX_TEMPLATE_BYTES)
    with opened_table(file.source(), choices.spec.options.member, limits) as source:
        return _plan(source, choices, limits)


def _plan(source: Source, choices: TemplateChoices, limits: Limits) -> list[Planned]:
    needed = [header for header in choices.mapping.values() if header] or [KEY]
    layout = inspect_file(source, choices.spec.options, limits, Expected.columns(needed))
    if not names_are_final(layout):
        names = (name for rows in whole_rows(source, layout, limits) for name in rows.cells)
        layout = msgspec.structs.replace(layout, names=list(dict.fromkeys(names)))
    with naming_guesses(layout):
        fields = map_fields(layout.names, choices.mapping, choices.custom)
    if TYPE not in fields and not choices.default_type.strip():
        raise Refusal(
            f"The file has no column {quoted(TYPE)}. Map a column to it, or name the lookup that "
            "the rows belong to as the default Lookup Type (default_type).",
            "unknown_column",
        )
    counts = count_types(whole_rows(source, layout, limits), fields, settings.MAX_TEMPLATE_TYPES)
    spellings: dict[str, list[str]] = {}
    for spelling in counts:
        spellings.setdefault(fold(spelling or choices.default_type), []).append(spelling)
    present = Lookup.objects.present().filter(folded_name__in=spellings).select_related("active")
    existing = {lookup.folded_name: lookup for lookup in present}
    type_column = fields.pop(TYPE, None)
    columns = list(fields.items())
    return [
        Planned(
            name=str(existing.get(folded) or found[0] or choices.default_type.strip()),
            rows=sum(counts[spelling] for spelling in found),
            existing=existing.get(folded),
            spec=_spec(choices, TemplatePart(columns, type_column, found), existing.get(folded)),
        )
        for folded, found in spellings.items()
    ]


def _spec(choices: TemplateChoices, part: TemplatePart, existing: Lookup | None) -> ImportSpec:
    names = list(dict(part.columns))
    key = [KEY, *(column_named(name, names, "to add to the key") for name in choices.spec.key)]
    if existing and existing.active:
        _check_columns(existing.active, names, choices.spec.mode)
        key = key if choices.spec.key else []
    return msgspec.structs.replace(choices.spec, key=list(dict.fromkeys(key)), template=part)


def _check_columns(active: LookupVersion, names: list[str], mode: str) -> None:
    present = set(known_names(names, active.names).values())
    needed = active.key if mode == "update" else active.names
    if not (missing := [name for name in needed if name not in present]):
        return
    if present.issuperset(active.key):
        fix = "Add what is missing, or choose Update to change only the file's columns."
    else:
        fix = "Give these rows another Lookup Type, or upload them on that lookup's own page."
    raise Refusal(
        f"The lookup {quoted(active.lookup.name)} exists, and the file lacks its "
        f"column{'s' * (len(missing) > 1)} {', '.join(map(quoted, missing[:20]))}. {fix}",
        "missing_columns",
    )
