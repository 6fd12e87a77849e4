import random

from lookupsite.engine.columns.arrays import texts
from lookupsite.engine.tables.search import matching
from tests.support.site import table


def test_a_search_finds_any_cell_in_any_case(site):
    lookup = site.lookup("k,v\nStraße,ZÜRICH\nab,cafe\u0301\ncd,100%\n")

    def found(words):
        return [row["k"] for row in site.rows(lookup, search=words)]

    assert found("STRASSE") == found("zür") == ["Straße"]
    assert (found("CAFÉ"), found("%"), found("bc"), len(found(" "))) == (["ab"], ["cd"], [], 3)


def test_what_a_search_finds_is_paged(site):
    lookup = site.lookup(table([("k", "v"), *((n, "odd" * (n % 2)) for n in range(20_000))]))
    path = f"lookups/{lookup['id']}/versions/1/rows/"
    page = site.get(path, search="ODD", page_size=1000, page=5)
    assert (page["count"], page["ids"]) == (10_000, list(range(8001, 10_000, 2)))
    assert [int(row["k"]) for row in page["results"]] == page["ids"]
    assert len(site.get(path, page_size=5000)["results"]) == 1000


def test_any_search_equals_pythons_own():
    draw = random.Random(3)
    for alphabet in ("abAB[{@`", "sSßẞkK\u212aΣσς𐐀𐐨日 "):
        for _ in range(60):
            cells = [
                "".join(draw.choices(alphabet, k=draw.choice([0, 1, 3, 90]))) for _ in range(50)
            ]
            words = "".join(draw.choices(alphabet, k=draw.randint(1, 4)))
            expected = [words.casefold() in cell.casefold() for cell in cells[3:]]
            assert matching([texts(cells)[3:]], words).tolist() == expected
