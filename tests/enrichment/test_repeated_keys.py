import pytest

from tests.support.site import refused

CLASHING = "k,v\na,1\nb,2\n\na,3\na,1\nc,4\n"


def cells(site, lookup, number=1):
    return ["".join(row.values()) for row in site.rows(lookup, number)]


def test_identical_rows_are_kept_once_and_counted(site):
    lookup = site.lookup("k,v\na,x\nb,y\n a ,x\n")
    assert cells(site, lookup) == ["ax", "by"]
    assert site.get(f"lookups/{lookup['id']}/versions/1/")["notes"] == {"identical_rows": 1}


def test_a_key_with_different_values_is_named_with_its_lines(site):
    refused(lambda: site.lookup(CLASHING), "“a”", "lines 2, 5, 6", "duplicates")


@pytest.mark.parametrize(
    ("choice", "kept"),
    [("first", "a1 b2 c4"), ("last", "b2 a1 c4"), ("keep", "a1 b2 a3 c4")],
)
def test_a_choice_settles_them_and_is_remembered(site, choice, kept):
    lookup = site.lookup(CLASHING, duplicates=choice)
    site.version(lookup, CLASHING)
    assert cells(site, lookup) == cells(site, lookup, 2) == kept.split()


def test_keys_compare_as_their_types_and_text_by_exact_case(site):
    text = "k,v\n1,x\n1.0,y\n"
    assert len(site.rows(site.lookup(text))) == 2
    refused(lambda: site.lookup(text, types={"k": "number"}), "lines 2, 3")
    refused(lambda: site.lookup("k,v\n::1,x\n0::1,y\n"), "lines 2, 3")
    assert len(site.rows(site.lookup("k,v\nMB,x\nMb,y\n"))) == 2


def test_two_key_columns_do_not_run_together(site):
    assert len(site.rows(site.lookup("k,j,v\nab,c,1\na,bc,2\n,abc,3\n", ["k", "j"]))) == 3


@pytest.mark.parametrize("choice", [{}, {"duplicates": "first"}, {"duplicates": "last"}])
def test_empty_keys_are_kept_and_counted_and_never_clash(site, choice):
    text = "k,v\n,x\n,y\nNULL,y\na,z\n"
    lookup = site.lookup(text, empty_values=["NULL"], **choice)
    assert cells(site, lookup) == ["x", "y", "NULLy", "az"]
    assert site.get(f"lookups/{lookup['id']}/versions/1/")["notes"] == {"empty_keys": 3}


@pytest.mark.parametrize(("fix", "rows"), [({"duplicates": "first"}, 3), ({"key": ["k", "v"]}, 4)])
def test_a_clash_is_fixed_with_no_second_upload(site, fix, rows):
    lookup = site.upload("lookups/", CLASHING, name="Codes", key="k")
    site.post(f"lookups/{lookup['id']}/versions/1/retry/", fix)
    assert site.wait(f"lookups/{lookup['id']}/versions/2/")["rows"] == rows
    assert site.get(f"lookups/{lookup['id']}/")["key"] == fix.get("key", ["k"])


def test_the_key_and_the_choice_can_be_changed_with_no_file(site):
    lookup = site.lookup("k,v\na,x\nb,x\n")
    path = f"lookups/{lookup['id']}/"
    assert site.post(path, {"key": ["K"]}, "PATCH")["latest_version"] == 1
    refused(lambda: site.post(path, {"key": ["v"], "name": "Renamed"}, "PATCH"), "“x”")
    now = site.post(path, {"key": ["v"], "duplicates": "last"}, "PATCH")
    assert (now["key"], cells(site, lookup, now["active_version"])) == (["v"], ["bx"])
    assert now["name"] == lookup["name"]
