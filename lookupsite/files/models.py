import re
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone

from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import quoted, shared_folder
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.backends.base import S3Location
from lookupsite.files.pieces import Piece, pieces_source
from lookupsite.files.web_addresses import WebAddress
from lookupsite.tenants.models import TenantModel

_UNUSABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # in a key, which may hold any space


class ListedFile(NamedTuple):
    """One file of a set."""

    path: str  # of a bucket's object, its address
    size: int
    key: str = ""
    etag: str = ""


class StoredFile(TenantModel):
    """An input: a file that was sent to the site, one state of a bucket's object, or a set."""

    name = models.CharField(max_length=255)
    size = models.BigIntegerField()
    key = models.TextField(blank=True)

    address = models.TextField(blank=True)  # of a bucket's object, in place of a key
    etag = models.CharField(max_length=200, blank=True)

    finished = models.BooleanField(default=True)  # false while a resumable upload is under way
    part_size = models.BigIntegerField(default=0)
    transfer = models.TextField(blank=True)  # the store's name for that upload

    listing = models.JSONField(default=list)  # of a set, a ListedFile for each of its files
    members = models.ManyToManyField("self", symmetrical=False, related_name="+")  # its uploads

    def __str__(self) -> str:
        return self.name

    def source(self) -> Source:
        if self.listing:
            problem = f"{quoted(self.name)} is a set of several files, and this takes only one."
            raise Refusal(f"{problem} Choose one of them.", "several_files")
        if not self.address:
            return store.source(self.key, self.name, self.size)
        return _object_source(self.name, check_address(self.address), self.size, self.etag)

    def sources(self) -> list[Source]:
        """The file itself, or those of the set, named by their paths."""
        files = [ListedFile(*each) for each in self.listing]
        if not files:
            return [self.source()]
        if not self.address:
            return [store.source(each.key, each.path, each.size) for each in files]
        for each in files:
            if ".." in each.path.replace("\\", "/").split("/"):
                check_address(each.path)  # which refuses it
        # One grant must hold them all, so that a manifest cannot reach into another.
        check_address(shared_folder([each.path for each in files]))
        return [_object_source(f.path, S3Location.at(f.path), f.size, f.etag) for f in files]


def _object_source(name: str, place: S3Location, size: int, etag: str) -> Source:
    from lookupsite.files.backends.s3_objects import ObjectReader  # boto3 is slow to import

    return Source(name, size, lambda: ObjectReader(place, size, etag).buffered())


class Download(TenantModel):
    """A result, kept as pieces that are its bytes in order. The row outlives them."""

    name = models.CharField(max_length=255)
    title = models.TextField(blank=True)
    size = models.BigIntegerField()
    pieces = models.JSONField()
    listed = models.BooleanField(default=True)
    available = models.BooleanField(default=True)
    keep = models.BooleanField(default=False)  # it does not expire

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["tenant", "-created_at"])]

    def __str__(self) -> str:
        return self.name

    @property
    def kept_until(self) -> datetime | None:
        return None if self.keep else self.created_at + timedelta(days=settings.RESULT_DAYS)

    @property
    def link_is_valid(self) -> bool:
        return timezone.now() < self.created_at + timedelta(days=settings.LINK_DAYS)

    def source(self) -> Source:
        return pieces_source([Piece(*piece) for piece in self.pieces], self.name)

    @transaction.atomic
    def delete_with_files(self) -> None:
        store.delete_keys_later([key for key, _ in self.pieces])
        self.delete()


class BucketGrant(TenantModel):
    """An operator's permission for a tenant to use part of a bucket, with the site's own keys."""

    bucket = models.CharField(max_length=63)
    prefix = models.CharField(
        max_length=500, blank=True, help_text="A folder, such as bills/. Empty grants the bucket."
    )
    can_write = models.BooleanField(default=False, help_text="Results may be written here.")

    class Meta:
        ordering = ["bucket", "prefix"]

    def __str__(self) -> str:
        return self.address

    @property
    def address(self) -> str:
        """Always a whole folder, so that `team` does not grant `team-b` too."""
        return f"s3://{self.bucket}/{self.prefix.strip('/')}".rstrip("/") + "/"

    def clean(self) -> None:
        # Older buckets, and other S3 servers, take capitals and underscores too.
        if self.bucket and not re.fullmatch(
            r"[A-Za-z0-9][\w.-]+[A-Za-z0-9]", self.bucket, re.ASCII
        ):
            problem = "Give just the bucket's name, such as finance-bills, with no s3:// or slash."
            raise ValidationError({"bucket": problem})
        parts = self.prefix.strip("/").split("/") if self.prefix.strip("/") else []
        if _UNUSABLE.search(self.prefix) or {"", ".", ".."} & {*parts} or "*" in self.prefix:
            problem = "Give a folder in the bucket, such as bills/2026/, with no s3://, * or dots."
            raise ValidationError({"prefix": problem})
        own = store.backend().address
        if own and (own.startswith(self.address) or self.address.startswith(own)):
            raise ValidationError("The site keeps every tenant's files there. Grant another place.")


class UrlGrant(TenantModel):
    """An operator's permission for a tenant to send requests to the URLs that start so."""

    address = models.CharField(
        max_length=1000, help_text="Such as https://example.com/feeds/. The host may start with *."
    )
    can_write = models.BooleanField(default=False, help_text="Events may be sent here.")

    class Meta:
        ordering = ["address"]
        verbose_name = "URL grant"

    def __str__(self) -> str:
        return self.address

    def clean(self) -> None:
        try:
            start = WebAddress.parse(self.address, wildcard=True)
        except Refusal as refusal:
            raise ValidationError({"address": refusal.message}) from None
        if start.query or "*" in start.path:
            problem = "Give just the start of the URL, with no ? and no * in its path."
            raise ValidationError({"address": problem})
        self.address = str(start)


def check_address(address: str, write: bool = False) -> S3Location:
    """Refuse an address outside the tenant's grants."""
    grants = [grant.address for grant in BucketGrant.objects.all() if grant.can_write or not write]
    verb = "write to" if write else "read"
    if not grants:
        message = f"This tenant has no bucket that it may {verb}. Ask the site's operator for one."
        raise Refusal(message, "not_granted")
    # Some S3 servers resolve `..`, which would lead out of the granted folder.
    leads_up = ".." in address.replace("\\", "/").split("/")
    if leads_up or _UNUSABLE.search(address) or not address.startswith(tuple(grants)):
        message = f"This tenant may not {verb} that address. Use one under {' or '.join(grants)}"
        raise Refusal(message, "not_granted")
    return S3Location.at(address)
