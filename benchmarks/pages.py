"""Every page and list route, with 2,000 lookups, 10,000 runs and a 40-million-row table.

Pages are found by following links from the start page, and routes from the OpenAPI schema.
"""

import html
import re
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import parse_qs, urljoin, urlsplit

import urllib3
import yaml

from benchmarks.harness import Bench, report, settle_disk, timed, upload
from benchmarks.large_table import ROWS, when_worked_out
from benchmarks.products import import_products, products, use_in_a_rule
from tests.support.server import LiveTenant
from tests.support.site import table

LOOKUPS, RUNS = 2000, 10_000
_SLOWEST_SHOWN = 3
_LINK = re.compile(r'(?:href|hx-get)="([^"#]+)"')
_FILES = re.compile(r"/(original|file|output|rejects|csv|export|worksheet|link)/$|/downloads/\w")
_COPY_THE_RUN = """
from ingestion.models import Run
from lookupsite.tenants.models import new_id
from lookupsite.tenants.scope import all_tenants
with all_tenants():
    run = Run.objects.values().get()
    older = {{"created_at": run["created_at"].replace(microsecond=0)}}
    Run.objects.bulk_create(Run(**run | older | {{"id": new_id()}}) for _ in range({count}))
"""


def measure(bench: Bench) -> None:
    with bench.site() as (server, _):
        live = server.new_tenant()
        ids = _fill(bench, live)
        settle_disk()
        browser = _signed_in(live)
        _report(bench, "pages", {url: partial(browser, url) for url in _pages(live, browser, ids)})
        get = partial(live.site.send, "GET")
        _report(bench, "API routes", {path: partial(get, path) for path in _routes(live, ids)})


def _fill(bench: Bench, live: LiveTenant) -> dict[str, str]:
    """Gives the id of the large lookup, and of its pipeline and run, by their routes' names."""
    site, batch = live.site, 500
    for start in range(0, int(LOOKUPS * bench.scale), batch):
        rows = ((f"Table {n}", "key", "value") for n in range(start, start + batch))
        site.upload("lookups/template/", table([("Lookup Type", "Lookup Key", "Value"), *rows]))
    lookup = import_products(site, "Products", upload(site, products(bench, ROWS)[0]))
    pipeline = use_in_a_rule(site, lookup)
    run = site.run(pipeline, table([("sku", "n"), *((f"SKU-{n}", n) for n in range(1000))]))
    site.post(f"lookups/{lookup['id']}/edits/", {"delete": [{"id": 0}]})
    site.wait(second := f"lookups/{lookup['id']}/versions/2/")
    for study in ("diff/", "health/"):
        when_worked_out(site, second + study)
    copies = _COPY_THE_RUN.format(count=int(RUNS * bench.scale) - 1)
    live.server.command("shell", "--command", copies, check=True)
    return {"lookups": lookup["id"], "pipelines": pipeline["id"], "runs": run["id"]}


def _signed_in(live: LiveTenant) -> Callable[[str], str]:
    http = urllib3.PoolManager()
    answer = http.request("GET", live.sign_in_link, redirect=False)
    cookies = "; ".join(each.split(";")[0] for each in answer.headers.getlist("Set-Cookie"))

    def fetch(url: str) -> str:
        page = http.request("GET", url, headers={"Cookie": cookies}, redirect=False)
        assert page.status < 400, (url, page.status)
        return page.data.decode()

    return fetch


def _pages(live: LiveTenant, fetch: Callable[[str], str], ids: dict[str, str]) -> Iterator[str]:
    """One address for each kind of page. The large lookup's pages are met first."""
    starts = [
        *(f"{kind}/{id}/" for kind, id in ids.items()),
        "lookups/?name=e 1.*9&name_op=matches",
    ]
    waiting, seen = [live.url(path) for path in starts], set()
    while waiting:
        url = waiting.pop(0)
        _, _, path, query, _ = urlsplit(url)
        kind = re.sub(r"\b[0-9a-f]{20}\b|(?<=/)[\d-]+(?=/)", "*", path), *parse_qs(query)
        if kind not in seen and url.startswith(live.url()) and not _FILES.search(path):
            seen.add(kind)
            waiting += [urljoin(url, html.unescape(link)) for link in _LINK.findall(fetch(url))]
            yield url


def _routes(live: LiveTenant, ids: dict[str, str]) -> Iterator[str]:
    schema = yaml.safe_load(live.site.send("GET", "schema/"))
    for route, methods in schema["paths"].items():
        path = route.removeprefix("/api/v1/").replace("{number}", "2")
        path = re.sub(r"\{(lookup_)?id\}", ids.get(path.split("/")[0], "{id}"), path, count=1)
        is_json = "get" in methods and "{" not in path and not _FILES.search(path)
        if is_json and live.site.request("GET", path).status == 200:
            yield path


def _report(bench: Bench, kind: str, requests: dict[str, Callable[[], object]]) -> None:
    seconds = bench.in_turn({name: partial(timed, send) for name, send in requests.items()})
    slowest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:_SLOWEST_SHOWN]
    named = (f"`{_shortened(url)}` {seconds[url] * 1000:.0f} ms" for url in slowest)
    median = statistics.median(seconds.values())
    report(
        f"{len(seconds)} {kind}", f"median {median * 1000:.0f} ms", f"slowest: {', '.join(named)}"
    )


def _shortened(url: str) -> str:
    return re.sub("^.*/t/[^/]+/", "", re.sub("[0-9a-f]{20}", "ID", url))
