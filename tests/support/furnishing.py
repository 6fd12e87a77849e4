"""One of everything in a tenant, with text that tries to be markup wherever text can go."""

from tests.support.processes import eventually
from tests.support.site import table

HOSTILE = "<xss a=\"'>{{7*7}}&"


def furnish(site):
    """`site` must be an admin's. Gives an id for each kind of thing, by its name in addresses."""
    key, value, field, out = (f"{name}{HOSTILE}" for name in ("k", "v", "in", "out"))
    filename = f"{HOSTILE}.csv"
    words = {"name": HOSTILE, "description": HOSTILE, "tags": [HOSTILE]}

    def cells(*rows):
        return table([(key, value), *((f"{k}{HOSTILE}", f"{v}{HOSTILE}") for k, v in rows)])

    lookup = site.lookup(cells("a1", "A2"), key, filename=filename, **words)
    rule = {
        "name": HOSTILE,
        "description": HOSTILE,
        "lookup": lookup["name"],
        "when": {"field": field, "op": "not_equals", "value": HOSTILE},
        "match": [{"field": field, "column": key}],
        "output": [{"field": out, "column": value, "default": HOSTILE}],
    }
    pipeline = site.pipeline(rule, totals={"by": [field, out], "sum": [HOSTILE]}, **words)
    rows = [(field, HOSTILE), (f"a{HOSTILE}", HOSTILE), (f"b{HOSTILE}", 1), (1, 2, HOSTILE)]
    run = site.run(pipeline, table(rows), filename=filename)
    fix = site.post(f"runs/{run['id']}/fixes/", {"rows": [{key: f"c{HOSTILE}", value: HOSTILE}]})
    site.wait(f"runs/{run['id']}/fixes/{fix['id']}/")
    held = site.version(lookup, cells("a3", "A2"), description=HOSTILE, hold=True)
    health = f"lookups/{lookup['id']}/versions/{held['number']}/health/"
    export = site.post("exports/", {"lookup": lookup["id"]})
    site.wait(f"exports/{export['id']}/")
    invitation = site.post("invitations/", {"email": "o'brien@example.com", "role": "viewer"})
    return {
        "lookups": lookup["id"],
        "versions": held["number"],
        "health": eventually(lambda: site.get(health).get("results"))[0]["id"],
        "links": site.post(f"lookups/{lookup['id']}/links/", {"name": HOSTILE})["id"],
        "exports": export["id"],
        "pipelines": pipeline["id"],
        "revisions": 1,
        "runs": run["id"],
        "rows": site.get(f"runs/{run['id']}/rows/")["results"][0]["id"],
        "fixes": fix["id"],
        "uploads": site.resumable(b"k,v\na,1\n", filename),
        "downloads": site.get("downloads/")["results"][0]["id"],
        "members": site.get("members/")["results"][-1]["id"],
        "invitations": invitation["id"],
        "tokens": site.post("tokens/", {"name": HOSTILE, "role": "viewer"})["id"],
    }
