from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from lookupsite.errors import Outage, Refusal
from lookupsite.files.s3.client import MissingObject, reaching
from lookupsite.files.s3.store import locate


class Command(BaseCommand):
    help = "Create the site's bucket if it is missing, and let browsers upload to it."

    def handle(self, **options: Any) -> None:
        if not settings.FILES_URL:
            raise CommandError("Files are kept in a folder. Set LOOKUPSITE_FILES_URL to use S3.")
        try:
            _create_if_missing()
            _allow_browsers()
        except (Refusal, Outage) as error:
            raise CommandError(error) from error
        self.stdout.write(f"{settings.FILES_URL} takes uploads from {settings.SITE_URL}.")


def _create_if_missing() -> None:
    with suppress(MissingObject), reaching(place := locate("")) as s3:
        s3.head_bucket(Bucket=place.bucket)
        return
    with reaching(place) as s3:
        where: Any = {"CreateBucketConfiguration": {"LocationConstraint": s3.meta.region_name}}
        is_default = s3.meta.region_name in ("us-east-1", "aws-global")  # which S3 refuses by name
        s3.create_bucket(Bucket=place.bucket, **({} if is_default else where))


def _allow_browsers() -> None:
    """Rules that others have set on the bucket stay."""
    rules: list[Any] = []
    with suppress(MissingObject), reaching(place := locate("")) as s3:
        rules = s3.get_bucket_cors(Bucket=place.bucket)["CORSRules"]
    ours: Any = {
        "AllowedOrigins": [settings.SITE_URL],
        "AllowedMethods": ["PUT"],
        "AllowedHeaders": ["*"],
    }
    if not any(ours.items() <= rule.items() for rule in rules):
        with reaching(place) as s3:
            s3.put_bucket_cors(Bucket=place.bucket, CORSConfiguration={"CORSRules": [*rules, ours]})
