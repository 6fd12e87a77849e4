import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.site import records, refused, rule

TOWNS = "in,Note\nMalmö,Smörgås för två\nNîmes,Déjà payé à l'hôtel\n"
COUNTRIES = "k,v\nMalmö,Suède\nNîmes,France métropolitaine\n"


def saved_forms(text):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as opened:
        opened.writestr("towns.csv", text)
    semicolons = text.replace(",", ";")
    return {
        "marked.csv": (text.encode("utf-8-sig"), ","),
        "dos.csv": (text.replace("\n", "\r\n").encode(), ","),
        "mac.csv": (text.replace("\n", "\r").encode(), ","),
        "unended.csv": (text.rstrip().encode(), ","),
        "gaps.csv": (text.replace("\n", "\n\n").encode() + b",\n", ","),
        "titled.csv": (b"Towns of note,\n,\n" + text.encode(), ","),
        "western.csv": (semicolons.encode("cp1252"), ";"),
        "announced.csv": (b"sep=;\n" + semicolons.encode(), ";"),
        "wide.txt": (text.replace(",", "\t").encode("utf-16"), "\t"),
        "TOWNS.CSV.GZ": (gzip.compress(text.encode()), ","),
        "towns.zip": (archive.getvalue(), ","),
    }


@pytest.fixture
def hits(site):
    return site.pipeline(rule(site.lookup("k,v\na,hit\n")))


def test_every_saved_form_of_a_table_is_the_same_table(site):
    for name, (content, _) in saved_forms(COUNTRIES).items():
        assert site.rows(site.lookup(content, filename=name)) == records(COUNTRIES.encode()), name


def test_every_saved_form_of_a_file_gives_the_same_records_in_the_result_and_on_the_page(site):
    pipeline = site.pipeline(rule(site.lookup(COUNTRIES)))
    countries = [row["v"] for row in records(COUNTRIES.encode())]
    expected = [row | {"out": v} for row, v in zip(records(TOWNS.encode()), countries, strict=True)]
    for name, (content, delimiter) in saved_forms(TOWNS).items():
        run = site.run(pipeline, content, filename=name)
        assert records(run["content"], delimiter) == expected, name
        has_mark = run["content"].startswith(b"\xef\xbb\xbf")
        assert has_mark == (name in ("marked.csv", "western.csv", "wide.txt")), name
        assert run["content"].count(b"\r") == content.count(b"\r") or name.endswith(("GZ", "zip"))
        shown = site.get(f"runs/{run['id']}/rows/")["results"]
        assert [row["cells"] for row in shown] == expected, name


def test_skipped_lines_are_reported(site, hits):
    run = site.run(hits, "# made today\n# by a script\nin,n\na,1\n")
    assert site.get(f"runs/{run['id']}/summary/")["read_as"]["skipped_lines"] == 2
    assert run["notices"] == ["2 lines above the header were skipped."]


def test_a_header_is_found_whatever_its_case_and_spacing(site):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n"), field="Cost Centre"))
    for header in ("cost centre", "COST_CENTRE", "CostCentre", " Cost Centre "):
        assert records(site.run(pipeline, f"n,{header}\n1,a\n")["content"])[0]["out"] == "b"


def test_a_single_column_is_not_split_at_its_spaces(site):
    run = site.run(site.pipeline(rule(site.lookup("k,v\nLa Paz,bo\n"))), "in\nLa Paz\nLe Mans\n")
    assert run["content"] == b"in,out\nLa Paz,bo\nLe Mans,\n"


def test_short_rows_are_padded_and_long_ones_are_rejected_by_line(site, hits):
    run = site.run(hits, "in,x,y\na,1\na,1,2,extra\na,1,2,\na,,,extra\na,3,4\n")
    assert run["content"] == b"in,x,y,out\na,1,,hit\na,1,2,hit\na,3,4,hit\n"
    rejects = records(site.send("GET", f"runs/{run['id']}/rejects/"))
    assert [(row["line"], row["text"]) for row in rejects] == [
        ("3", "a,1,2,extra"),
        ("5", "a,,,extra"),
    ]
    assert run["rows_rejected"] == 2


def test_a_run_with_no_rejects_has_an_empty_rejects_file(site, hits):
    run = site.run(hits, "in\na\n")
    assert site.send("GET", f"runs/{run['id']}/rejects/") == b"line,reason,text\n"


def test_a_stray_quote_is_a_character_and_an_unclosed_one_fails_by_line(site, hits):
    rows = records(site.run(hits, 'in,size\na,12" pipe\na,small\na,3" nail\n')["content"])
    assert [row["size"] for row in rows] == ['12" pipe', "small", '3" nail']
    unclosed = "in,size\n" + "a,ok\n" * 40 + 'a,"open\na,lost\n'
    refused(lambda: site.run(hits, unclosed), "quote", "Line 42")


def test_a_file_settles_its_own_date_order_or_the_run_asks(site):
    lookup = site.lookup("k,to,v\n2026-05-01,2026-05-31,May\n2026-06-01,2026-06-30,June\n")
    pipeline = site.pipeline(rule(lookup, "range", end_column="to"))

    def months(text, **options):
        return [row["out"] for row in records(site.run(pipeline, text, **options)["content"])]

    assert months("in,n\n05/06/2026,1\n20/05/2026,1\n") == ["June", "May"]
    assert months("in,n\n05/06/2026,1\n05/20/2026,1\n") == ["May", "May"]
    refused(lambda: months("in,n\n05/06/2026,1\n"), "date_order")
    assert months("in,n\n05/06/2026,1\n", date_order="dmy") == ["June"]


def test_a_comma_is_decimal_in_a_semicolon_file(site):
    dear = rule(site.lookup("k,v\na,dear\n")) | {"when": {"field": "c", "op": "gt", "value": 20}}
    run = site.run(site.pipeline(dear), "in;c\na;19,90\na;2.000,10\n")
    assert run["content"] == b"in;c;out\na;19,90;\na;2.000,10;dear\n"


def test_json_lines_keep_their_shape_and_bad_lines_are_rejected(site, hits):
    run = site.run(hits, '{"in":"a","x":{"y":[1]}}\n\n{"in":\n{"z":null}\n', filename="log.jsonl")
    assert list(map(json.loads, run["content"].splitlines())) == [
        {"in": "a", "x": {"y": [1]}, "out": "hit"},
        {"z": None},
    ]
    assert records(site.send("GET", f"runs/{run['id']}/rejects/"))[0]["line"] == "3"


def test_a_workbook_with_numbers_for_keys_comes_back_as_a_workbook_or_as_csv(site):
    pipeline, book = site.pipeline(rule(site.lookup("k,v\n40117,west\n"))), openpyxl.Workbook()
    book.active.append(["in", "code"])
    book.active.append([40117, "001"])
    book.save(file := io.BytesIO())
    as_csv = site.run(pipeline, file.getvalue(), filename="a.xlsx", format="csv")
    assert records(as_csv["content"]) == [{"in": "40117", "code": "001", "out": "west"}]
    result = openpyxl.load_workbook(io.BytesIO(site.run(pipeline, file.getvalue())["content"]))
    assert list(result.active.values) == [("in", "code", "out"), (40117, "001", "west")]


def test_parquet_is_split_by_row_group_and_keeps_its_types(site, hits, settings):
    settings.CHUNK_BYTES = 200
    given = pa.table({"in": ["a", "b"] * 50, "n": range(100)})
    pq.write_table(given, file := io.BytesIO(), row_group_size=20)
    result = pq.read_table(io.BytesIO(site.run(hits, file.getvalue())["content"]))
    assert result.select(["in", "n"]).equals(given)
    assert result["out"].to_pylist()[::2] == ["hit"] * 50


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (gzip.compress(b"in,n\n" + b"".join(b"a,%d\n" % n for n in range(9000)))[:9000], "cut off"),
        (b"", "empty"),
        (bytes(range(256)) * 4 + bytes(500), "not"),
    ],
    ids=["cut off", "empty", "binary"],
)
def test_an_unreadable_file_fails_with_a_plain_reason(site, hits, content, word):
    refused(lambda: site.run(hits, content), word)


def test_an_archive_that_unpacks_past_the_limit_fails_by_name(site, hits, settings):
    settings.MAX_RUN_BYTES = 1 << 20
    refused(lambda: site.run(hits, gzip.compress(b"in,n\n" + b"a,1\n" * 300_000)), "limit", "1 MB")
