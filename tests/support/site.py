"""A tenant as its API shows it. The same client serves this process and a real server."""

import csv
import io
import json
import secrets
import time
from collections.abc import Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urljoin

import urllib3
from django.test import Client

from lookupsite.jobs.worker import in_process
from lookupsite.tenants.decorators import memberships
from lookupsite.tenants.scope import acting
from lookupsite.tenants.tokens import create_token

csv.field_size_limit(1 << 30)


class Refused(Exception):
    """An error answer, or a job that failed: its status is then "failed"."""

    def __init__(self, status, text):
        super().__init__(f"{status}: {text[:1000]}")
        self.status, self.text = status, text


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]

    def json(self):
        return json.loads(self.body)


def refused(action, *words, status=(400, "failed")):
    """Check that the action is refused with each of the words, and give the refusal."""
    try:
        action()
    except Refused as refusal:
        found = refusal
    else:
        raise AssertionError("It was accepted.")
    assert found.status in status, found
    assert [word for word in words if word.lower() not in found.text.lower()] == [], found
    return found


def records(content, delimiter=","):
    lines = io.StringIO(content.decode("utf-8-sig"), newline="")
    return list(csv.DictReader(lines, delimiter=delimiter))


def table(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def unique(word):
    return f"{word} {secrets.token_hex(5)}"


def rule(lookup, op="exact", *, default=None, **match):
    """Looks the field `in` up in the column `k`, and writes the column `v` to the field `out`."""
    return {
        "name": "r",
        "lookup": lookup["name"],
        "match": [{"field": "in", "column": "k", "op": op, **match}],
        "output": [{"field": "out", "column": "v", **({"default": default} if default else {})}],
    }


class Site:
    patience = 60  # seconds that a job may take

    def __init__(self, url, token):
        self.api, self.token = f"{url}/api/v1/", token
        self.http = urllib3.PoolManager(retries=urllib3.Retry(connect=0, read=1, status=0))

    def request(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        answer = self.http.request(method, urljoin(self.api, path), body=body, headers=headers)
        return Answer(answer.status, answer.data, answer.headers)

    def send(self, method, path, body=None, content_type="application/json"):
        answer = self.request(method, path, body, content_type)
        if answer.status >= 400:
            raise Refused(answer.status, answer.body.decode(errors="replace"))
        return answer.body

    def get(self, path, **query):
        address = f"{path}?{urlencode(query, doseq=True)}" if query else path
        return json.loads(self.send("GET", address))

    def post(self, path, document=None, method="POST"):
        body = json.dumps({} if document is None else document).encode()
        return json.loads(self.send(method, path, body) or "null")

    def upload(self, path, file, filename="file.csv", **fields):
        parts = [
            (name, value if isinstance(value, str) else json.dumps(value))
            for name, values in fields.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        named = (file.name, file.read_bytes()) if isinstance(file, Path) else (filename, file)
        files = file.items() if isinstance(file, dict) else [named]
        form = urllib3.encode_multipart_formdata([*parts, *(("file", each) for each in files)])
        return json.loads(self.send("POST", path, *form))

    def send_part(self, part, data):
        """One part of a resumable upload, which goes with no token."""
        return self.http.request("PUT", part["url"], body=data).status

    def resumable(self, data, name="file.csv"):
        """The id of a finished resumable upload."""
        upload = self.post("uploads/", {"name": name, "size": len(data)})
        for part in upload["parts"]:
            start = (part["number"] - 1) * upload["part_size"]
            assert self.send_part(part, data[start : start + part["size"]]) == 200
        return self.post(f"uploads/{upload['id']}/finish/")["id"]

    def wait(self, path):
        give_up = time.monotonic() + self.patience
        while (job := self.get(path))["status"] in ("queued", "running", "processing"):
            assert time.monotonic() < give_up, f"{path} is still {job['status']}."
            time.sleep(0.02)
        if job["status"] == "failed":
            raise Refused("failed", json.dumps(job["error"], ensure_ascii=False))
        return job

    def lookup(self, file, key="k", **fields):
        lookup = self.upload("lookups/", file, **{"name": unique("table"), "key": key, **fields})
        self.wait(f"lookups/{lookup['id']}/versions/1/")
        return lookup

    def version(self, lookup, file, **fields):
        number = self.upload(f"lookups/{lookup['id']}/versions/", file, **fields)["number"]
        return self.wait(f"lookups/{lookup['id']}/versions/{number}/")

    def rows(self, lookup, number=1, **query):
        return self.get(f"lookups/{lookup['id']}/versions/{number}/rows/", **query)["results"]

    def export(self, lookup, **fields):
        export = self.post("exports/", {"lookup": lookup["id"], **fields})
        self.wait(f"exports/{export['id']}/")
        return self.send("GET", f"exports/{export['id']}/file/")

    def pipeline(self, *rules, **fields):
        return self.post("pipelines/", {"name": unique("pipeline"), "rules": rules, **fields})

    def enrich(self, pipeline, events):
        return self.post(f"pipelines/{pipeline['id']}/enrich/", events)

    def run(self, pipeline, file, **fields):
        return self.finish(self.upload("runs/", file, pipeline=pipeline["id"], **fields))

    def finish(self, run):
        """The run once it is done, with its result as `content`."""
        run = self.wait(f"runs/{run['id']}/")
        left = run["rows_out"] + run["rows_dropped"] + run["rows_rejected"]
        assert run["rows_in"] + run["rows_added"] == left
        return {**run, "content": self.send("GET", f"runs/{run['id']}/output/")}

    def outs(self, lookup, file, op="exact", field="in", **options):
        """What the simplest rule writes to each record of a file."""
        pipeline = self.pipeline(rule(lookup, op, field=field))
        run = self.run(pipeline, file, format="jsonl", **options)
        assert run["rows_rejected"] == 0
        return [json.loads(line).get("out") or None for line in run["content"].splitlines()]

    def current(self, lookup):
        number = self.get(f"lookups/{lookup['id']}/")["active_version"]
        return self.rows(lookup, number, page_size=1000)

    def gives(self, rules, expected, fields=("in",)):
        """Check the `out` of each input (None for none), both as an event and as a file's row."""
        pipeline = self.pipeline(*(rules if isinstance(rules, list) else [rules]))
        inputs = [key if isinstance(key, tuple) else (key,) for key in expected]
        events = self.enrich(pipeline, [dict(zip(fields, each, strict=True)) for each in inputs])
        from_events = dict(zip(expected, (event.get("out") for event in events), strict=True))
        assert from_events == expected
        file = table([("n", *fields), *(("x", *each) for each in inputs)])
        rows = records(self.run(pipeline, file)["content"])
        assert [tuple(row[field] for field in fields) for row in rows] == inputs
        from_rows = dict(zip(expected, (row["out"] for row in rows), strict=True))
        assert from_rows == {key: out or "" for key, out in expected.items()}


class LocalSite(Site):
    patience = 0

    def __init__(self, token):
        super().__init__("", token)
        self.client, self.holding = Client(), False

    @classmethod
    def of(cls, user):
        member = memberships(user)[0]
        with acting(member.tenant, user):
            return cls(create_token("Tests", member.role, member)[1])

    as_user = of

    def request(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self.token}"}
        with nullcontext() if self.holding else in_process():
            response = self.client.generic(
                method, urljoin(self.api, path), body or b"", content_type, headers=headers
            )
        if response.status_code == 302:  # to S3
            answer = self.http.request("GET", response["Location"])
            return Answer(answer.status, answer.data, answer.headers)
        return Answer(response.status_code, response.getvalue(), response.headers)

    def send_part(self, part, data):
        if part["url"].startswith("http://testserver/"):
            return self.client.put(part["url"], data).status_code
        return super().send_part(part, data)

    @contextmanager
    def jobs_held(self):
        """Jobs stay queued until the block ends."""
        with in_process():
            self.holding = True
            try:
                yield
            finally:
                self.holding = False
