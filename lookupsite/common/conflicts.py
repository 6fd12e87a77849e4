"""Saving from a page that may be out of date.

A form sends back, as `seen`, the values that it was drawn from. Only what its user changed is
saved, and where somebody else has changed the same thing, the user is asked.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from django.http import HttpRequest

from lookupsite.engine.names import quoted
from lookupsite.errors import Conflict, Refusal

Values = dict[str, Any]


@dataclass(frozen=True)
class Clash:
    """One value that two people have changed, each in their own way."""

    label: str
    theirs: Any
    mine: Any

    def __str__(self) -> str:
        return f"{self.label} is now {_spell(self.theirs)}, and you have {_spell(self.mine)}."


class EditConflict(Conflict):
    """`seen` is what the form should send next time, to save its values over those listed."""

    def __init__(self, clashes: list[Clash], seen: Any) -> None:
        super().__init__(
            "Somebody else has changed this since you opened it, so nothing was saved. Save again "
            "to keep yours, or change it to theirs first. Their other changes stay either way.",
            "edit_conflict",
            clashes_in_words=[str(clash) for clash in clashes],
        )
        self.seen = seen


def seen_by(request: HttpRequest, current: Any) -> Any:
    """The state that the request's page was drawn from. A page being drawn now has `current`."""
    if "seen" not in request.POST:
        return current
    try:
        seen = msgspec.json.decode(request.POST["seen"])
    except msgspec.DecodeError:
        seen = None
    if type(seen) is not type(current):
        raise Refusal("The form could not be read. Reload the page and try again.")
    return seen


def check_unchanged(request: HttpRequest, current: Any, change: str) -> None:
    """For a button, which has nothing to merge. `change` says in a sentence what has happened."""
    if seen_by(request, current) != current:
        raise Conflict(f"{change} Nothing was done: look again, and then decide.", "changed")


def merge(
    seen: Values,
    mine: Values,
    theirs: Values,
    sets: Collection[str] = (),
    labels: Mapping[str, str] | None = None,
    exact: Collection[str] = (),
) -> Values:
    """`theirs`, with what differs from `seen` in `mine` laid over it.

    The lists named in `sets` are merged item by item. In the values named in `exact`, outer
    spaces count. Raises EditConflict, with every clash.
    """
    merged, clashes, acknowledged = dict(theirs), [], dict(seen)
    for name in {**seen, **mine}:
        plain = msgspec.to_builtins if name in exact else _plain
        was, wanted, now = (plain(values.get(name)) for values in (seen, mine, theirs))
        if _same(wanted, was) or _same(wanted, now):
            continue
        if not _same(now, was) and name in sets:
            merged[name] = _merged_set(was or [], wanted or [], now or [])
        elif not _same(now, was):
            label = (labels or {}).get(name) or name.replace("_", " ").capitalize()
            clashes.append(Clash(label, now, wanted))
            acknowledged[name] = now
        elif name in mine:
            merged[name] = mine[name]
        else:
            del merged[name]
    if clashes:
        raise EditConflict(clashes, acknowledged)
    return merged


def _same(one: Any, other: Any) -> bool:
    """To Python, 1 and true are equal."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def _merged_set(was: list[Any], wanted: list[Any], now: list[Any]) -> list[Any]:
    kept = [item for item in now if item in wanted or item not in was]
    return kept + [item for item in wanted if item not in was and item not in now]


def _plain(value: Any) -> Any:
    """As it comes back from a browser, which ends each line with a carriage return."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip() or None
    return msgspec.json.decode(msgspec.json.encode(value))


def _spell(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return quoted(_words(value), 300) if value else "nothing"


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_words(each)}" for key, each in value.items() if each)
    if isinstance(value, list):
        return ("; " if isinstance(value[0], dict) else ", ").join(map(_words, value))
    return str(value)
