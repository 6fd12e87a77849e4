"""Adding, renaming and dropping a lookup's columns."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from enrichment import signals
from enrichment.models import LookupVersion
from enrichment.services.rows import column_in
from lookupsite.common.limits import lookup_limits
from lookupsite.engine.names import quoted
from lookupsite.engine.tables.specs import Changeset
from lookupsite.errors import Conflict, Refusal

LONGEST_NAME = 1000
_USES_NAMED = 10


def checked_columns(changes: Changeset, seen: LookupVersion) -> Changeset:
    """With the columns that exist spelled as `seen` has them."""
    renames = {
        column_in(old, seen.names): new.strip() for old, new in changes.rename_columns.items()
    }
    changes = replace(
        changes,
        add_columns=[name.strip() for name in changes.add_columns],
        rename_columns={old: new for old, new in renames.items() if old != new},
        drop_columns=list(dict.fromkeys(column_in(n, seen.names) for n in changes.drop_columns)),
    )
    for name in changes.drop_columns:
        if name in renames:
            raise Refusal(f"The column {quoted(name)} is both renamed and dropped. Choose one.")
    if changes.alters_columns:
        new = [*changes.add_columns, *changes.rename_columns.values()]
        check_column_names(new, changes.names_after(seen.names))
        check_droppable(seen, changes.drop_columns)
    return changes


def check_column_names(new: Sequence[str], all_names: Sequence[str]) -> None:
    if len(all_names) > (most := lookup_limits().columns):
        raise Refusal(f"A lookup has at most {most:,} columns. Leave some out.", "limit")
    folded = [name.casefold() for name in all_names]
    for name in new:
        if not 0 < len(name) <= LONGEST_NAME or any(character < " " for character in name):
            raise Refusal(
                f"{quoted(name)} cannot be a column's name. Use 1 to {LONGEST_NAME:,} characters, "
                "on one line."
            )
        if folded.count(name.casefold()) > 1:
            raise Refusal(f"Two columns would have the name {quoted(name)}. Choose another.")


def check_droppable(version: LookupVersion, names: Collection[str]) -> None:
    """`names` are columns of `version`."""
    lookup = version.lookup
    active = lookup.active or version
    renames = version.renames_to(active)
    for name in (renames.get(name, name) for name in names):
        if name in active.key:
            raise Refusal(f"The column {quoted(name)} is in the key. Change the key first.", "key")
        answers = signals.answers(signals.find_column_uses, lookup=lookup, column=name)
        if uses := [use for found in answers for use in found]:
            rules = ", ".join(
                f"the rule {quoted(use.rule, 200)} of {quoted(use.pipeline, 200)}"
                for use in uses[:_USES_NAMED]
            )
            raise Conflict(
                f"The column {quoted(name)} is used by {rules}. Change that first, or keep it.",
                "in_use",
            )


def check_nothing_used_is_dropped(version: LookupVersion) -> None:
    """Again as it becomes active, since a rule may have come while it waited."""
    changes, parent = version.spec.changes, version.parent
    if parent and changes is not None and changes.drop_columns:
        kept = set(version.column_ids.values())
        check_droppable(parent, [name for name, id in parent.column_ids.items() if id not in kept])
