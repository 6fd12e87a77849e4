import random
from collections import Counter

from lookupsite.engine.columns.arrays import texts
from lookupsite.engine.tables.diff import compare
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.types import TableColumn
from tests.support.site import refused


def diff(site, lookup, number=2, **query):
    return site.get(f"lookups/{lookup['id']}/versions/{number}/diff/", **query)


def counts(found):
    return found["added"], found["removed"], found["changed"]


def test_rows_are_compared_by_key_and_paged(site):
    lookup = site.lookup("k,v\na,x\nb,x\nc,x\n")
    site.version(lookup, "k,v\ne,x\nd,x\nb,y\na,x\n")
    found = diff(site, lookup, page_size=2)
    assert (counts(found), found["against"]) == ((2, 1, 1), 1)
    before, after = {"k": "b", "v": "x"}, {"k": "b", "v": "y"}
    assert found["results"][0] == {
        "change": "changed",
        "before": before,
        "after": after,
        "columns": ["v"],
    }
    assert [row["change"] for row in site.get(found["next"])["results"]] == ["added", "removed"]
    assert [row["before"]["k"] for row in diff(site, lookup, change="removed")["results"]] == ["c"]
    assert counts(diff(site, lookup, 1, against=2)) == (1, 2, 1)
    assert counts(diff(site, lookup, 1)) == (3, 0, 0)
    refused(lambda: diff(site, lookup, against=9), "version 9")


def test_a_new_column_changes_the_rows_that_fill_it(site):
    lookup = site.lookup("k,v\n1,x\n2,x\n", types={"k": "number"})
    site.version(lookup, "k,v,w\n1,x,\n2,x,new\n", types={"k": "text"})
    assert counts(diff(site, lookup)) == (0, 0, 1)


def test_rows_that_share_a_key_pair_by_their_cells(site):
    lookup = site.lookup("k,v\na,1\na,2\nb,1\n,1\n,2\n", duplicates="keep")
    site.version(lookup, "k,v\na,3\na,1\nb,1\nb,2\n,2\n,3\n")
    assert counts(diff(site, lookup)) == (2, 1, 1)


def test_large_versions_are_compared_by_a_worker(site, monkeypatch):
    monkeypatch.setattr("enrichment.services.diffs.QUICK_ROWS", 0)
    lookup = site.lookup("k,v\na,x\n")
    site.version(lookup, "k,v\na,y\n")
    assert diff(site, lookup) == {"status": "processing"}
    assert counts(diff(site, lookup)) == (0, 0, 1)


def test_any_diff_accounts_for_exactly_the_rows_that_differ():
    draw = random.Random(2)
    everything = [(key, value) for key in ["", *"abcd"] for value in "123"]
    for _ in range(300):
        old, new = (draw.sample(everything, draw.randint(1, 8)) for _ in range(2))
        columns = [TableColumn("k"), TableColumn("v")]
        tables = (Table(columns, list(map(texts, zip(*rows, strict=True)))) for rows in (old, new))
        found = compare(*tables, ["k"])
        gone, come = set(old) - set(new), set(new) - set(old)
        assert sorted(old[n] for n in [*found["removed"], *found["changed_from"]]) == sorted(gone)
        assert sorted(new[n] for n in [*found["added"], *found["changed"]]) == sorted(come)
        before, after = Counter(key for key, _ in gone), Counter(key for key, _ in come)
        alone = sorted(key for key in before if key and before[key] == after[key] == 1)
        assert sorted(new[n][0] for n in found["changed"]) == alone
