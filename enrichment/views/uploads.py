"""A new lookup, and a lookup's next version: one form, with a preview of the file."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from django.db import transaction
from django.http import HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from msgspec.structs import replace

from enrichment.forms import NewLookupForm, TypedLookupForm, VersionForm, entries_of
from enrichment.models import Lookup, LookupVersion, VersionStatus
from enrichment.services.edits import create_typed_lookup, read_pasted, settings_of
from enrichment.services.previews import preview
from enrichment.services.refreshes import schedule_refresh
from enrichment.services.versions import add_version, create_lookup
from enrichment.views.shortcuts import go_to, lookup_or_404
from lookupsite.common.conflicts import merge
from lookupsite.common.forms import render_form, showing_refusals
from lookupsite.engine.formats.registry import format_of
from lookupsite.engine.names import find_name
from lookupsite.engine.tables.duplicates import likely_key
from lookupsite.engine.tables.specs import ImportSpec
from lookupsite.engine.values.types import TYPES
from lookupsite.errors import Conflict, Refusal
from lookupsite.files.grants import all_grants
from lookupsite.files.models import StoredFile
from lookupsite.tenants.decorators import PageRequest, page
from lookupsite.tenants.models import Role

_FIRST_PAGE = 24
_PASTED_ROWS_SHOWN = 12


@page(read=Role.EDITOR)
def create(request: PageRequest) -> HttpResponseBase:
    if request.method != "POST":
        return _show(request, NewLookupForm(request.GET if "upload" in request.GET else None), None)
    form = NewLookupForm(request.POST)
    with showing_refusals(form):
        if not request.htmx and form.is_valid():
            lookup = _create(form)
            # Its card must be in sight, however many lookups there are.
            is_paged = Lookup.objects.present().count() > _FIRST_PAGE
            query = urlencode({"name": lookup.name, "name_op": "equals"})
            return go_to(request, "overview", query=f"?{query}" if is_paged else "")
    return _show(request, form, None)


def _create(form: NewLookupForm) -> Lookup:
    file, spec, minutes = form.required_file(), form.spec(), form.given("minutes")
    if minutes and any(form.given("upload") or ()):
        raise Refusal("An upload cannot be checked for changes. Give an address, or choose Never.")
    said = {name: form.given(name) for name in ("description", "tags", "version_description")}
    with transaction.atomic():
        lookup = create_lookup(form.given("name"), file, spec, **said)
        if minutes:
            reading, headers = ImportSpec(options=spec.options), form.given("headers")
            schedule_refresh(lookup, form.given("object"), minutes, reading, headers)
    return lookup


@page(read=Role.EDITOR)
def typed(request: PageRequest) -> HttpResponseBase:
    """A lookup with no file. Its preview is the same page, asked for by htmx."""
    form, text = TypedLookupForm(request.POST or None), request.POST.get("cells", "")
    context: dict[str, Any] = {"form": form}
    try:
        names, rows = read_pasted(text) if text.strip() else ([], [])
    except Refusal as refusal:
        names, rows, context["problem"] = [], [], refusal.message
    key = [name for name in request.POST.getlist("key") if name in names]
    key = key or likely_key({name: [row[name] for row in rows] for name in names})
    with showing_refusals(form):
        if not request.htmx and form.is_valid() and "problem" not in context:
            said = {name: form.cleaned_data[name] for name in ("name", "description", "tags")}
            lookup = create_typed_lookup(columns=names, rows=rows, spec=ImportSpec(key=key), **said)
            return go_to(request, "detail", lookup.id, query="" if rows else "?edit=1")
    shown = [list(row.values()) for row in rows[:_PASTED_ROWS_SHOWN]]
    context |= {"names": names, "key": key, "rows": shown, "count": len(rows)}
    return (render if request.htmx else render_form)(request, "enrichment/typed.html", context)


@page(read=Role.EDITOR)
def new_version(request: PageRequest, id: str) -> HttpResponseBase:
    lookup = lookup_or_404(id)
    now = settings_of(lookup.current) | {"active": lookup.active and lookup.active.number}
    form = VersionForm(request.POST if request.method == "POST" else _entries(request, lookup))
    form.drawn_from(request, now)
    with showing_refusals(form):
        if request.method == "POST" and not request.htmx and form.is_valid():
            spec, description = _spec(form, lookup, now), form.given("version_description")
            version = add_version(lookup, form.required_file(), spec, description)
            return go_to(request, "version", lookup.id, version.number)
    return _show(request, form, lookup)


def _entries(request: PageRequest, lookup: Lookup) -> QueryDict:
    """`?fix=N` starts from a failed version and its file, and `?like=N` from just its choices."""
    number = (request.GET.get("fix") or request.GET.get("like", ""))[:9]
    failed = lookup.versions.filter(status=VersionStatus.FAILED)
    earlier = get_object_or_404(failed, number=number) if number.isdecimal() else None
    entries = entries_of(earlier or lookup.current, bool(earlier), "fix" in request.GET)
    for name in request.GET:  # the files that were chosen before a reload
        if name == "upload" or name.startswith("path-"):
            entries.setlist(name, request.GET.getlist(name))
    return entries


def _spec(form: VersionForm, lookup: Lookup, now: dict[str, Any]) -> ImportSpec:
    """A setting that the user left alone is inherited, since it may have changed meanwhile."""
    spec, seen, active = form.spec(), form.seen, lookup.active
    if active and seen.get("active") != active.number and not (spec.is_partial or spec.hold):
        form.seen = seen | {"active": active.number}
        raise Conflict(
            f"Version {active.number}, by {active.author}, has become active since you opened this "
            "page, and your file would replace it. Press the button again to go ahead, or choose "
            "Merge or Hold."
        )
    is_same_key = set(spec.key) == set(seen.get("key", ()))
    mine = {
        "key": seen.get("key") if is_same_key else spec.key,
        "duplicates": spec.duplicates or seen.get("duplicates"),
        "empty_values": spec.empty_values,
    }
    merged = merge(seen, seen | mine, now, ["empty_values"], form.labels)
    changed = {name: merged[name] for name in mine if merged[name] != now[name]}
    return replace(spec, **{"key": [], "duplicates": None, "empty_values": None} | changed)


def _show(request: PageRequest, form: VersionForm, lookup: Lookup | None) -> HttpResponseBase:
    """The page, or for htmx just its preview."""
    base = lookup.active if lookup else None
    context: dict[str, Any] = {"form": form, "lookup": lookup, "base": base, "types": TYPES}
    try:
        if file := form.stored_file():
            context["file"] = file
            context |= _preview(file, form, base)
    except Refusal as refusal:
        context["unreadable"] = refusal.message
    if request.htmx:
        return render(request, "enrichment/_preview.html", context)
    context["has_grants"] = bool(all_grants())
    return render_form(request, "enrichment/upload.html", context)


def _preview(file: StoredFile, form: VersionForm, base: LookupVersion | None) -> dict[str, Any]:
    source, spec = file.sources(), form.spec()
    previewed = form.given("previewed")
    if previewed and previewed != form.file_mark():  # the switch was set for another file
        spec = _with_header(spec, None)
    found = preview(source, spec, base)
    if not base and spec.options.header is None and format_of(found.layout).has_header_row:
        with suppress(Refusal):
            if (bare := preview(source, _with_header(spec, False), base)).sign_of_data:
                spec, found = _with_header(spec, False), bare
    names = [column.name for column in found.columns]
    key = [name for wanted in spec.key if (name := find_name(wanted, names))]
    # Propose a key, unless the user has just taken the last one off.
    if names and not key and (spec.key or not previewed):
        key = found.likely_key
        found = preview(source, replace(spec, key=key), base)
    columns = [(each, each.name in key, spec.types.get(each.name)) for each in found.columns]
    return {"preview": found, "columns": columns, "key": key}


def _with_header(spec: ImportSpec, header: bool | None) -> ImportSpec:
    return replace(spec, options=replace(spec.options, header=header))
