"""Downloading the parts that a manifest at a URL lists."""

import time
from urllib.parse import quote, unquote

from django.conf import settings

from lookupsite.engine.formats.file_sets import check_part_count
from lookupsite.engine.formats.manifests import Manifest, is_manifest_name
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.files.fetches import NotFetched, fetch
from lookupsite.files.models import StoredFile
from lookupsite.files.secret_headers import Headers
from lookupsite.files.slots import waiting_slot
from lookupsite.files.uploads import check_size, largest_file
from lookupsite.files.web_addresses import WebAddress

_ABSENT = (403, 404, 410)  # S3 answers 403 to whoever may not list the bucket


def path_of(url: str, name: str) -> str:
    """What a downloaded file is known by if it is a manifest. `name` is the server's for it."""
    path = unquote(str(WebAddress.parse(url)))
    return path if is_manifest_name(path) else f"{path.rpartition('/')[0]}/{name}"


def fetch_parts(manifest: Manifest, url: str, secrets: Headers) -> dict[str, StoredFile]:
    """By path. They are asked of the manifest's own server, whatever addresses it gives them."""
    check_part_count(len(manifest.listed))
    parts: dict[str, StoredFile] = {}
    size, folder, started = 0, "", time.monotonic()
    try:
        with waiting_slot():
            for listed, _ in manifest.listed:
                if time.monotonic() - started > settings.FETCH_SECONDS:
                    raise _too_slow(manifest)
                # Beside the last part first, which saves asking in vain for each one.
                places = sorted(manifest.places(listed), key=lambda p: _folder(p) != folder)
                if parts.keys().isdisjoint(places[:1]):  # the run refuses a part listed twice
                    path, parts[path] = _fetch_first(manifest, listed, places, url, secrets)
                    size, folder = size + parts[path].size, _folder(path)
                    check_size(size)
    except Refusal:  # or each attempt would use up more of the tenant's storage
        StoredFile.objects.filter(id__in=[each.id for each in parts.values()]).delete()
        store.delete(*(each.key for each in parts.values()))
        raise
    return parts


def _fetch_first(
    manifest: Manifest, listed: str, places: list[str], url: str, secrets: Headers
) -> tuple[str, StoredFile]:
    lists = f"The manifest {quoted(manifest.path, 200)} lists {quoted(listed, 300)}"
    for path in places:
        try:
            fetched = fetch(_url_of(path, url), secrets, largest_file(), may_be_empty=True)
        except Refusal as refusal:
            if isinstance(refusal, NotFetched) and refusal.answered in _ABSENT:
                answer = refusal.answered
                continue
            problem = f"{lists}, which cannot be fetched. {refusal.message}"
            raise Refusal(problem, refusal.code) from None
        assert fetched  # nothing was asked on a condition
        return path, fetched.file
    raise Refusal(
        f"{lists}, which is missing: {quoted(places[-1], 300)} answered {answer}. Put that part "
        "there, or check that what signs in for the manifest holds for its parts too.",
        "missing_part",
    )


def _url_of(path: str, manifest_url: str) -> str:
    """With the manifest's query, which may be a signature for its whole folder."""
    manifest = WebAddress.parse(manifest_url)
    # The folders that they share are spelled alike, since grants compare spellings.
    spelled = {unquote(each): each for each in manifest.path.split("/")}
    names = path.removeprefix(manifest.origin).split("/")
    within = "/".join(spelled.get(name) or quote(name, safe="=") for name in names)
    return manifest._replace(path=within).whole


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _too_slow(manifest: Manifest) -> Refusal:
    return Refusal(
        f"The parts of {quoted(manifest.path, 200)} take over the limit of "
        f"{settings.FETCH_SECONDS:g} seconds to fetch. Upload them, or put them in a bucket.",
        "limit",
    )
