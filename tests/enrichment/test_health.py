def health(site, text, key="k", **fields):
    """The first cell of each finding's rows."""
    path = f"lookups/{site.lookup(text, key, **fields)['id']}/versions/1/health/"
    return {
        finding["id"].split("-")[0]: [
            next(iter(row.values())) for row in site.get(f"{path}{finding['id']}/")["results"]
        ]
        for finding in site.get(path)["results"]
    }


def test_a_sound_table_has_no_findings(site):
    assert health(site, "k,min,max\na,-5,-1\nb,0,9\nc,9.5,\n") == {}


def test_surprising_keys_are_listed_with_their_rows(site):
    text = "k,v\nMB,1\nx,1\nmb,2\n,3\n1.23E+11,4\n2-Mar,5\n#N/A,6\n1e5,7\n"
    assert health(site, text) == {
        "case": ["MB", "mb"],
        "empty": [""],
        "damaged": ["1.23E+11", "2-Mar", "#N/A"],
    }


def test_reversed_and_overlapping_ranges_are_found(site):
    text = "from,to\n30,40\n-10,100\n200,150\n1,2\n101,110\n"
    assert health(site, text, "from") == {"reversed": ["200"], "overlapping": ["-10", "1", "30"]}
    text = "10.0.0.0,10.0.0.255\n10.0.1.0,10.0.1.9\n::1,::9\n::9,::a\n"
    assert health(site, text, "column_1", header=False) == {"overlapping": ["::1", "::9"]}


def test_validity_dates_overlap_only_within_their_key(site):
    text = (
        "k,Valid From,Valid To\napp,2026-01-01,2026-03-31\napp,2026-04-01,\n"
        "db,2026-01-01,2026-04-01\ndb,2026-04-01,\n"
    )
    assert health(site, text, ["k", "Valid From"]) == {"overlapping": ["db", "db"]}
