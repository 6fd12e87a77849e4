"""Template tags for the shared components. Their markup is in `templates/ui/`."""

import functools
import secrets
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import msgspec
from django import template
from django.contrib.humanize.templatetags import humanize
from django.core.paginator import Page
from django.forms import BaseForm, BoundField, Select
from django.template.defaultfilters import capfirst, filesizeformat
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timesince

from lookupsite.common.charts import place
from lookupsite.common.icons import ICONS
from lookupsite.common.percentages import percent
from lookupsite.engine.formats.notes import notes_in_words
from lookupsite.engine.formats.options import FileOptions, Layout
from lookupsite.engine.formats.registry import format_of, options_in_use, read_as

register = template.Library()
register.filter("intcomma", humanize.intcomma)
register.filter("intword", humanize.intword)
register.filter(percent)
register.filter("size", filesizeformat)

Values = dict[str, Any]
_LONGEST_CELL = 50_000
_TONE_ICONS = {"good": "done", "success": "done", "info": "info"}


@register.simple_tag
@functools.cache
def icon(name: str) -> str:
    markup = '<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="{}"/></svg>'
    return format_html(markup, ICONS[name])


@register.simple_tag
def badge(status: str, label: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', status, label or capfirst(status))


@register.simple_tag
def ago(moment: datetime | None) -> str:
    if moment is None:
        return ""
    recent = timezone.now() - moment < timedelta(minutes=1)
    words = "just now" if recent else f"{timesince(moment, depth=1)} ago"
    exact = f"{timezone.localtime(moment):%d %b %Y, %H:%M %Z}"
    markup = '<time class="nowrap" datetime="{}" title="{}">{}</time>'
    return format_html(markup, moment.isoformat(), exact, words)


@register.inclusion_tag("ui/progress.html")
def progress(fraction: float | None, label: str = "Progress") -> Values:
    return {"percent": int(100 * (fraction or 0)), "label": label}


@register.inclusion_tag("ui/field.html")
def field(bound: BoundField, optional: bool = False) -> Values:
    return {"field": bound, "optional": optional}


@register.inclusion_tag("ui/form_guard.html", takes_context=True)
def form_guard(context: template.Context, seen: Any = None) -> Values:
    """For every form that changes something. `seen` is the state that the page shows."""
    return {
        "csrf_token": context.get("csrf_token"),
        "submission": secrets.token_hex(12),
        "seen": None if seen is None else msgspec.json.encode(seen).decode(),
    }


@register.filter
def cell(text: str) -> str:
    """A table's cell. The page clips it, and a click shows all that is here."""
    if len(text) <= _LONGEST_CELL:
        return text
    return f"{text[:_LONGEST_CELL]}… ({len(text) - _LONGEST_CELL:,} more characters in the file)"


@register.inclusion_tag("ui/form_errors.html")
def form_errors(form: BaseForm) -> Values:
    return {"form": form}


@register.simple_block_tag
def notice(content: str, tone: str = "info") -> str:
    markup = '<div class="notice {}">{}<div>{}</div></div>'
    return format_html(markup, tone, icon(_TONE_ICONS.get(tone, "alert")), content)


@register.simple_block_tag
def empty(content: str, title: str, icon: str = "table") -> str:
    return render_to_string("ui/empty.html", {"content": content, "title": title, "name": icon})


@register.simple_block_tag
def menu(content: str, label: str, text: str = "", icon: str = "", quiet: bool = False) -> str:
    values = {"content": content, "label": label, "text": text, "name": icon, "quiet": quiet}
    return render_to_string("ui/menu.html", values | {"id": f"menu-{secrets.token_hex(6)}"})


@register.simple_block_tag
def dialog(content: str, title: str, id: str = "", wide: bool = False) -> str:
    values = {"content": content, "title": title, "id": id, "wide": wide}
    return render_to_string("ui/dialog.html", values)


@register.inclusion_tag("ui/paging.html", takes_context=True)
def paging(context: template.Context, page: "Page[Any]", path: str = "") -> Values:
    """`path` is the page to link to, for a list that is also drawn alone at another address."""
    request = context["request"]
    return {"page": page, "request": request, "path": path or request.path}


@register.inclusion_tag("ui/filter_chip.html", takes_context=True)
def filter_chip(context: template.Context, label: str, *names: str, value: str = "") -> Values:
    """A chip whose cross leads to this page without the named query parameters."""
    request = context["request"]
    query = request.GET.copy()
    query.pop("page", None)
    for name in names:
        query.setlist(name, [kept for kept in query.getlist(name) if value and kept != value])
    return {"label": label, "url": f"{request.path}?{query.urlencode()}"}


@register.inclusion_tag("ui/data_table.html")
def data_table(
    names: Sequence[str],
    rows: Sequence[Sequence[str]],
    label: str = "Rows",
    marked: Collection[str] = (),
) -> Values:
    marks = [name in marked for name in names]
    return {
        "label": label,
        "head": zip(names, marks, strict=True),
        "rows": [zip(row, marks, strict=False) for row in rows],
    }


@register.inclusion_tag("ui/chart.html")
def chart(
    points: Sequence[tuple[str, float]], label: str, top: float | None = None, **look: Any
) -> Values:
    """`look` takes `kind` (bar or line), `large`, and a `unit` or else `shares`."""
    marks = place(points, top)
    return {"marks": marks, "segments": pairwise(marks), "label": label, **look}


@register.inclusion_tag("ui/drop_zone.html")
def drop_zone(
    name: str = "upload",
    multiple: bool = False,
    uploaded: Any = None,
    value: str = "",
    parts: bool = False,
) -> Values:
    """`uploaded` is what is there already, as after an error: a file, or with `multiple` a list.

    With `multiple`, each drop adds files. With `parts`, one drop of any number replaces another.
    """
    files = (uploaded if multiple else [uploaded]) if uploaded else []
    return {"name": name, "multiple": multiple, "parts": parts, "files": files, "value": value}


@register.inclusion_tag("ui/file_options.html")
def file_options(form: BaseForm, layout: Any = None, without: str = "") -> Values:
    names = [name for name in FileOptions.__struct_fields__ if name in form.fields]
    if layout and layout.sheets:
        sheets = [("", "Detect"), *zip(layout.sheets, layout.sheets, strict=True)]
        form.fields["sheet"].widget = Select(choices=sheets)
    in_sight = "sheet" if layout and len(layout.sheets) > 1 else ""  # a choice that is not rare
    fields = [form[name] for name in names if name not in (without, in_sight)]
    is_open = any(bound.errors or bound.data not in (None, "", "unknown") for bound in fields)
    return {
        "fields": fields,
        "layout": layout,
        "open": is_open,
        "sheet": in_sight and form[in_sight],
    }


register.filter(read_as)
register.filter(options_in_use)
register.filter("has_header_row", lambda layout: format_of(layout).has_header_row)


@register.filter
def layout_notes(layout: Layout | None) -> list[str]:
    return list(notes_in_words(layout.notes)) if layout else []


@register.simple_block_tag
def navigation(content: str) -> str:
    """The site's sections. `content` names the one that the page belongs to."""
    return render_to_string("ui/navigation.html", {"section": content.strip()})
