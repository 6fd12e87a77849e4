"""Tables that outgrow memory take other paths, which tiny budgets reach with tiny tables."""

import random

from tests.support.site import records, table


def test_a_table_that_spills_to_disk_is_imported_merged_edited_and_compared(
    site, either_store, monkeypatch
):
    monkeypatch.setattr("lookupsite.engine.tables.loader._HELD_BYTES", 0)
    monkeypatch.setattr("lookupsite.engine.columns.spool.HEAP_ARRAY_BYTES", 64)
    monkeypatch.setattr("lookupsite.engine.columns.spool.SLICE_ROWS", 7)
    draw = random.Random(4)
    old, new = ([(f"k{draw.randrange(150)}", f"{side}{n}") for n in range(100)] for side in "on")
    lookup = site.lookup(table([("k", "v"), *old]), duplicates="first")
    site.version(lookup, table([("k", "v"), *new]), mode="merge")
    site.post(f"lookups/{lookup['id']}/edits/", {"delete": [{"key": {"k": new[0][0]}}]})

    before, merged = ({key: dict(reversed(rows))[key] for key, _ in rows} for rows in (old, new))
    after = {key: value for key, value in (before | merged).items() if key != new[0][0]}
    assert [(row["k"], row["v"]) for row in records(site.export(lookup))] == list(after.items())
    diff = site.get(f"lookups/{lookup['id']}/versions/2/diff/")
    assert (diff["added"], diff["changed"]) == (
        len(merged.keys() - before),
        len(merged.keys() & before),
    )
