from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from lookupsite.errors import Outage, Refusal
from lookupsite.files import store
from lookupsite.files.backends.base import S3Location
from lookupsite.files.backends.s3_objects import MissingObject, client_for


class Command(BaseCommand):
    help = "Create the site's bucket if it is missing, and let browsers upload to it."

    def handle(self, **options: Any) -> None:
        if not (address := store.backend().address):
            raise CommandError("Files are kept in a folder. Set LOOKUPSITE_FILES_URL to use S3.")
        try:
            _create_if_missing(place := S3Location.at(address))
            _allow_browsers(place)
        except (Refusal, Outage) as error:
            raise CommandError(error) from error
        self.stdout.write(f"{settings.FILES_URL} takes uploads from {settings.SITE_URL}.")


def _create_if_missing(place: S3Location) -> None:
    with suppress(MissingObject), client_for(place) as s3:
        s3.head_bucket(Bucket=place.bucket)
        return
    with client_for(place) as s3:
        where: Any = {"CreateBucketConfiguration": {"LocationConstraint": s3.meta.region_name}}
        is_default = s3.meta.region_name in ("us-east-1", "aws-global")  # which S3 refuses by name
        s3.create_bucket(Bucket=place.bucket, **({} if is_default else where))


def _origins() -> list[str]:
    """A site on this machine answers to each of these names, and browsers tell them apart."""
    site, names = urlsplit(settings.SITE_URL), ("127.0.0.1", "localhost")
    if site.hostname not in names:
        return [settings.SITE_URL]
    return [settings.SITE_URL.replace(site.hostname, name, 1) for name in names]


def _allow_browsers(place: S3Location) -> None:
    """Rules that others have set on the bucket stay."""
    rules: list[Any] = []
    with suppress(MissingObject), client_for(place) as s3:
        rules = s3.get_bucket_cors(Bucket=place.bucket)["CORSRules"]
    ours: Any = {
        "AllowedOrigins": _origins(),
        "AllowedMethods": ["PUT"],
        "AllowedHeaders": ["*"],
    }
    if not any(_covers(rule, ours) for rule in rules):
        with client_for(place) as s3:
            s3.put_bucket_cors(Bucket=place.bucket, CORSConfiguration={"CORSRules": [*rules, ours]})


def _covers(rule: dict[str, Any], ours: dict[str, list[str]]) -> bool:
    return all({*wanted} <= {*rule.get(name, [])} for name, wanted in ours.items())
