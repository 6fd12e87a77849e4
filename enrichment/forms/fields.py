"""The fields that the forms about a lookup share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django import forms
from django.core.validators import ProhibitNullCharactersValidator
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

Suggest = Callable[[], Iterable[str]]


class WordsInput(forms.Widget):
    def __init__(self, suggest: Suggest, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        self.suggest = suggest

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> list[str]:
        given = data.getlist(name) if hasattr(data, "getlist") else data.get(name, [])
        return list(dict.fromkeys(word.strip() for word in given if word.strip()))

    def render(
        self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None
    ) -> SafeString:
        values = {
            "widget": {"name": name, "attrs": self.build_attrs(self.attrs, attrs)},
            "words": value or [],
            "suggestions": self.suggest(),
        }
        return SafeString(render_to_string("enrichment/_words.html", values))

    def use_required_attribute(self, initial: Any) -> bool:
        return False  # the text box is empty once its word has become a chip


class WordsField(forms.Field):
    """A list of words, shown as chips."""

    default_validators = [lambda words: ProhibitNullCharactersValidator()("".join(words))]

    def __init__(
        self, suggest: Suggest = list, placeholder: str = "Type, then Enter", **kwargs: Any
    ) -> None:
        widget = WordsInput(suggest, {"placeholder": placeholder})
        super().__init__(**{"required": False, "widget": widget, **kwargs})


class DuplicatesField(forms.ChoiceField):
    def __init__(self, inherits: bool = False) -> None:
        super().__init__(
            label="If a key is repeated with different values",
            help_text="Later versions do the same, until this is changed.",
            required=False,
            choices=[
                ("", "As the lookup does, or stop") if inherits else ("fail", "Stop and show me"),
                ("first", "Keep its first row"),
                ("last", "Keep its last row"),
                ("keep", "Keep all of its rows"),
            ],
        )
