"""The controls of the rule form. Each shows the part of the draft that its path names."""

from collections.abc import Mapping
from typing import Any

from django import template
from django.utils.html import format_html_join

from enrichment.forms import WordsInput
from rules.forms.drafts import part_at
from rules.forms.pipelines import NAME_BOX

register = template.Library()
Values = dict[str, Any]


@register.filter
def pairs(mapping: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """`mapping.items` in a template would be answered by a key named "items"."""
    return list(mapping.items())


@register.filter
def at(mapping: Mapping[str, Any], key: str) -> Any:
    return mapping.get(key, "")


@register.simple_tag
def path_of(*steps: object) -> str:
    return ".".join(filter(None, map(str, steps)))


@register.inclusion_tag("rules/controls/box.html", takes_context=True)
def box(context: template.Context, parent: str, key: str, label: str, **look: Any) -> Values:
    """`names=True` drops down the known fields, and `suggests` the datalist with that id."""
    has_focus = bool(parent) and context.get("focus") == parent
    return _control(context, parent, key, label) | look | {"has_focus": has_focus}


@register.inclusion_tag("rules/controls/choice.html", takes_context=True)
def choice(
    context: template.Context, parent: str, key: str, label: str, options: Any, redraws: str = ""
) -> Values:
    """A value that is no longer a choice stays selected, so that it is never changed unseen."""
    control = _control(context, parent, key, label)
    if (value := control["value"]) not in dict(options):
        options = [(value, f"{value} (not there)"), *options]
    return control | {"options": options, "redraws": redraws}


@register.inclusion_tag("rules/controls/tick.html", takes_context=True)
def tick(context: template.Context, parent: str, key: str, label: str) -> Values:
    return _control(context, parent, key, label)


@register.simple_tag(takes_context=True)
def kept(context: template.Context, parent: str, key: str) -> str:
    """In place of a control that a menu has put away, so that it comes back as it was."""
    control = _control(context, parent, key, "")
    value = "true" if control["value"] is True else control["value"]
    values = filter(None, value if isinstance(value, list) else [value])
    markup = '<input type="hidden" name="{}" value="{}">'
    return format_html_join("", markup, ((control["path"], each) for each in values))


@register.simple_tag(takes_context=True)
def words(context: template.Context, parent: str, key: str, label: str, suggests: str = "") -> str:
    control = _control(context, parent, key, label)
    attributes = {"id": control["path"], "aria-label": label, "placeholder": "type, then Enter"}
    if suggests:
        attributes |= NAME_BOX | {"data-names": suggests}
    return WordsInput(list, attributes).render(control["path"], control["value"])


@register.inclusion_tag("rules/controls/add.html", takes_context=True)
def add(context: template.Context, path: str, part: str, label: str) -> Values:
    has_focus = context.get("focus") == path
    return _control(context, "", path, label) | {"part": part, "has_focus": has_focus}


@register.inclusion_tag("rules/controls/remove.html", takes_context=True)
def remove(context: template.Context, path: str, label: str) -> Values:
    return _control(context, "", path, label)


def _control(context: template.Context, parent: str, key: str, label: str) -> Values:
    path = path_of(parent, key)
    value = part_at(context["draft"], path)
    return {"path": path, "value": value, "label": label, "url": context["request"].path}
