"""Tags, which lookups and pipelines share. Their case does not count."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import QuerySet

from enrichment import signals
from enrichment.models import TAG_LENGTH, Tag, fold
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal
from lookupsite.tenants.audit import audit

Tagged = TypeVar("Tagged", bound=QuerySet[Any])
MOST_TAGS = 30


def tags_named(names: Iterable[str]) -> list[Tag]:
    """The tags, made where they are new."""
    wanted = {fold(name): name.strip() for name in reversed(list(names)) if name.strip()}
    if len(wanted) > MOST_TAGS:
        raise Refusal(f"There are over {MOST_TAGS} tags. Keep the ones that matter.", "limit")
    for name in wanted.values():
        if len(name) > TAG_LENGTH:
            raise Refusal(f"The tag {quoted(name)} is over {TAG_LENGTH} characters.", "limit")
    new = [Tag(name=name, folded_name=folded) for folded, name in wanted.items()]
    Tag.objects.bulk_create(new, ignore_conflicts=True)
    return list(Tag.objects.filter(folded_name__in=wanted))


def with_all_tags(tagged: Tagged, names: Iterable[str]) -> Tagged:
    wanted = {fold(name) for name in names} - {""}
    if len(wanted) > MOST_TAGS:
        return tagged.none()
    for folded in wanted:
        tagged = tagged.filter(tags__folded_name=folded)
    return tagged


def tag_names() -> list[str]:
    return list(Tag.objects.values_list("name", flat=True))


@transaction.atomic
def delete_tag(tag: Tag) -> None:
    audit("deleted tag", tag)
    signals.tag_deleted.send(Tag, tag=tag)
    tag.delete()
