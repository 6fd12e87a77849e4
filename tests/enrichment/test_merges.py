import random

from lookupsite.engine.columns.arrays import texts
from lookupsite.engine.tables.changes import merge
from lookupsite.engine.tables.table import Table
from lookupsite.engine.values.types import TableColumn
from tests.support.site import refused


def merged(site, old, new, **fields):
    lookup = site.lookup(old, **fields)
    site.version(lookup, new, mode="merge")
    return [",".join(row.values()) for row in site.rows(lookup, 2)]


def test_rows_are_replaced_in_place_and_new_keys_go_last(site):
    rows = merged(site, "k,v\na,x\nb,x\nc,x\n", "k,v,w\nz,y,y\nb,,y\n")
    assert rows == ["a,x,", "b,,y", "c,x,", "z,y,y"]


def test_all_of_a_keys_rows_are_replaced_together(site):
    old, new = "k,v\na,x\nb,x\na,y\n,x\n", "k,v\n,y\na,z\n,x\na,w\n"
    assert merged(site, old, new, duplicates="keep") == ["a,z", "a,w", "b,x", ",x", ",y"]


def test_numbers_and_dates_keep_one_spelling_in_a_column(site):
    refused(lambda: merged(site, "k,v\na,1.5\n", "k;v\nb;1,234\n"), "decimal point", "comma")
    refused(lambda: merged(site, "k,v\na,25/03/2026\n", "k,v\nb,03/25/2026\n"), "day first")
    assert merged(site, "k,v\na,15\n", "k;v\nb;1,5\n") == ["a,15", "b,1,5"]
    assert merged(site, "k,v\na,25/03/2026\n", "k,v\nb,03/04/2026\n")[1] == "b,03/04/2026"


def test_a_merge_cannot_take_a_column_out_of_the_key(site):
    lookup = site.lookup("k,v\na,x\nb,x\n")
    refused(lambda: site.version(lookup, "k,v\nc,y\n", mode="merge", key="v"), "keeps the key")


def test_any_merge_equals_a_plain_one_over_lists():
    def as_table(rows):
        return Table(
            [TableColumn("k"), TableColumn("v")], list(map(texts, zip(*rows, strict=True)))
        )

    draw = random.Random(1)
    for _ in range(200):
        old, new = (
            [(draw.choice(["", *"abcdef"]), f"{side}{n}") for n in range(draw.randint(1, 9))]
            for side in "on"
        )
        expected, waiting = [], new
        for key, value in old:
            if key and key in dict(new):
                expected += [row for row in waiting if row[0] == key]
                waiting = [row for row in waiting if row[0] != key]
            else:
                expected.append((key, value))
        result = merge(as_table(old), as_table(new), ["k"])
        assert [
            tuple(row.values()) for row in result.rows(range(result.size))
        ] == expected + waiting
