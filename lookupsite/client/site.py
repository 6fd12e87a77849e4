"""`Site`, which `lookupsite.connect` gives."""

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import msgspec
import pandas as pd
import pyarrow.parquet as pq

from lookupsite import engine
from lookupsite.client.cache import DiskCache, default_folder
from lookupsite.client.connection import Connection, SiteError
from lookupsite.client.frames import adapter_for, to_pandas
from lookupsite.engine.names import quoted, suggest_name
from lookupsite.errors import Refusal

__all__ = ["Site", "SiteError", "Version", "connect"]

AnyFrame = TypeVar("AnyFrame")  # a pandas or Polars DataFrame, or an Arrow Table or RecordBatch


@dataclass(frozen=True)
class Version:
    """What `publish` made. Its status is `held` if that was asked for, or if it awaits review."""

    lookup: str
    number: int
    status: str
    rows: int


def connect(
    url: str,
    token: str,
    *,
    cache: str | PathLike[str] | None = None,
    progress: bool = True,
    timeout: float = 60,
) -> "Site":
    """The tenant that `token` belongs to, on the site at `url`. Both are checked now.

    Tables are kept in the folder `cache`, by default ~/.cache/lookupsite. `progress` shows a bar
    for a transfer that takes a while. `timeout` is the longest silence to bear, in seconds.
    """
    connection = Connection(url, token, timeout, progress)
    folder = default_folder() if cache is None else Path(cache).expanduser()
    return Site(connection, DiskCache(connection, folder), connection.get("tenant/")["name"])


class Site:
    """Its methods raise `Refusal` for what cannot be done, and `Outage` if the site is away."""

    def __init__(self, connection: Connection, cache: DiskCache, tenant: str) -> None:
        self.url, self.tenant = connection.url, tenant
        self._connection, self._cache = connection, cache
        self._plans: dict[str, tuple[str, engine.Plan]] = {}  # each with its ETag

    def __repr__(self) -> str:
        return f"<Site {self.tenant} at {self.url}>"

    def table(self, name: str, *, version: int | None = None, text: bool = False) -> pd.DataFrame:
        """A lookup's active version, or another. With `text`, every cell is as it was written."""
        if (lookup := self._find(name)) is None:
            names = [e["name"] for e in self._connection.get("lookups/", page_size=1000)["results"]]
            message = f"There is no lookup {quoted(name)}. {suggest_name(name, names)}"
            raise SiteError(message.strip(), "unknown_lookup", 404)
        return to_pandas(self._cache.typed(lookup["id"], lookup["name"], version, text))

    def publish(
        self,
        name: str,
        frame: object,
        key: str | Sequence[str] | None = None,
        *,
        mode: Literal["replace", "merge", "update"] = "replace",
        hold: bool = False,
        description: str = "",
        types: Mapping[str, str] | None = None,
        duplicates: Literal["first", "last", "keep", "fail"] | None = None,
        decimal: Literal[".", ","] | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
    ) -> Version:
        """Make the lookup, which needs a `key`, or its next version. Waits until it is built."""
        table, lookup = adapter_for(frame).to_arrow(), self._find(name)
        if lookup is None and (hold or mode != "replace"):
            problem = (
                f"There is no lookup {quoted(name)} to {'hold a version of' if hold else mode}."
            )
            raise Refusal(f"{problem} Check the name, or leave out hold and mode to make it.")
        if lookup is None and not key:
            problem = f"There is no lookup {quoted(name)} yet."
            raise Refusal(f"{problem} To make it, give key: the columns that tell its rows apart.")
        choices = {
            "key": [key] if isinstance(key, str) else list(key or ()),
            "types": dict(types or {}),
            "duplicates": duplicates,
            "decimal": decimal,
            "date_order": date_order,
        }
        body: dict[str, object] = {option: value for option, value in choices.items() if value}
        with tempfile.TemporaryDirectory(prefix="lookupsite-") as folder:
            pq.write_table(table, path := Path(folder, "frame.parquet"), compression="zstd")
            body["upload"] = self._connection.upload(path, name)
        if lookup is None:
            body |= {"name": name, "version_description": description}
            lookup, number = self._connection.post("lookups/", body), 1
        else:
            body |= {"mode": mode, "hold": hold, "description": description}
            number = self._connection.post(f"lookups/{lookup['id']}/versions/", body)["number"]
        made = self._connection.wait(f"lookups/{lookup['id']}/versions/{number}/", name)
        if made["status"] == "failed":
            raise SiteError(f"Version {number} of {quoted(name)} failed. {made['error']}")
        return Version(lookup["name"], number, made["status"], made["rows"])

    def enrich(self, pipeline: str, frame: AnyFrame) -> AnyFrame:
        """A new frame, with today's rules and tables applied on this machine.

        A row that is dropped takes its index with it, and the parts of a split row share theirs.
        """
        adapter = adapter_for(frame)
        changes = engine.enrich_frame(self._plan(pipeline), adapter.for_engine())
        for notice in changes.notices:
            warnings.warn(notice, stacklevel=2)
        return cast(AnyFrame, adapter.changed(changes))

    def _find(self, name: str) -> Any:
        if not name.strip():  # which as a filter would find them all
            raise Refusal("The lookup's name is blank. Give it one.")
        found = self._connection.get("lookups/", name=name, name_op="equals")["results"]
        return found[0] if found else None

    def _plan(self, pipeline: str) -> "engine.Plan":
        """One small request, while neither the rules nor their versions have changed."""
        etag, plan = self._plans.get(pipeline, ("", None))
        query, headers = {"pipeline": pipeline}, {"If-None-Match": etag} if etag else {}
        with self._connection.open("GET", "pipelines/snapshot/", query, headers) as answer:
            if plan and answer.status == 304:
                answer.read()
                return plan
            etag, snapshot = answer.headers.get("ETag", ""), self._connection.json_of(answer)
        try:
            document = msgspec.convert(snapshot["document"], engine.Document)
        except msgspec.ValidationError as error:
            problem = f"The pipeline has something that this release does not know ({error})."
            raise Refusal(f"{problem} Install the release that the site runs.") from None
        tables = {
            (used["name"], used["number"] if used["pinned"] else None): engine.VersionTable(
                used["name"],
                used["number"],
                self._cache.exact(used["lookup"], used["name"], used["number"]),
            )
            for used in ([] if document.bypass else snapshot["versions"])
        }
        plan = engine.compile_plan(document, lambda rule: tables[rule.lookup, rule.version])
        self._plans[pipeline] = etag, plan
        return plan
