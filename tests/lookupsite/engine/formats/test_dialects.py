"""Quotes, comments, logs and long rows, near the top of a file and far down it."""

import csv
import io
import json
import random

import pytest

from lookupsite.errors import Refusal
from tests.support.engine import MARK, lookup, plan_of, read, rows_of, run

KV = [["k", "v"], ["a", "1"], ["b", "2"]]
ZEEK = (
    "#separator \\x09\n#path\tconn\n#fields\tts\tid.resp_p\tnote\n#types\ttime\tport\tstring\n"
    '1.5\t80\t"open\n2.5\t53\t-\n#close\t2026-01-01\n'
)
FAR = 30_000  # rows, which is beyond the head


def records(content, **options):
    result = run(plan_of(MARK, remove_fields=["mark"]), content, format="jsonl", **options)
    assert not result.summary.rows_rejected
    return [list(json.loads(line).values()) for line in result.content.splitlines()]


@pytest.mark.parametrize(
    "content",
    [
        '# A feed, of sorts\n#\nk,v\na,1\n# odd, "quote\nb,2\n# END 2 entries\n',
        "# A feed, of sorts\n#\n# k,v\na,1\n#c,3\nb,2\n# END 2 entries",
        "# k,v\r\na,1\r\n# x\r\nb,2\r\n",
        "; a list; of sorts; really\nk;v\na;1\n; gone\nb;2\n",
        "// exported\nk|v\na|1\n  // gone\nb|2\n",
        '"# resaved, by Excel",\nk,v\na,1\nb,2\n',
        "k,v\na,1\nk,v\nb,2\n",
        'k,v\na,1\n\ufeff"k","v"\r\nb,2\n',
        "k,v\na,1,\nb,2,\n",
    ],
)
def test_lines_that_are_no_records_are_skipped(content):
    assert read(content) == KV


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("k,v\n#fff,white\nred,red\n", [["k", "v"], ["#fff", "white"], ["red", "red"]]),
        (
            "# colours\nk,v\n#fff,w\nred,r\nb,b\n# END\n",
            [["k", "v"], ["#fff", "w"], ["red", "r"], ["b", "b"]],
        ),
        ("# orders\nk,v\n#1001,a\n#1002,b\n", [["k", "v"], ["#1001", "a"], ["#1002", "b"]]),
        ("# of items,cost\n1,2\n", [["# of items", "cost"], ["1", "2"]]),
        ("#,name\n1,a\n", [["#", "name"], ["1", "a"]]),
        (";a;b\n0;x;y\n;z;w\n", [["column_1", "a", "b"], ["0", "x", "y"], ["", "z", "w"]]),
        ("; note\na;b\n;y\nx;y\n", [["a", "b"], ["", "y"], ["x", "y"]]),
        ('# note\nk,v\na,"x\n# y"\n', [["k", "v"], ["a", "x\n# y"]]),
        ("# Exported,today\nk,v\na,1\n", [["k", "v"], ["a", "1"]]),
        (
            'k,v\n"C:\\temp\\",1\n"b","\\\\host"\n',
            [["k", "v"], ["C:\\temp\\", "1"], ["b", "\\\\host"]],
        ),
        ('k,v\na,"{""x"": ""\\""""}"\n', [["k", "v"], ["a", '{"x": "\\""}']]),
        ('k\tv\tn\na\t"x\ny"\t1\n', [["k", "v", "n"], ["a", "x\ny", "1"]]),
        ('k\tv\na\t"x\n\ny"\nb\t"12"""\n', [["k", "v"], ["a", "x\n\ny"], ["b", '12"']]),
        ('"k"\t"v"\n"a"\t"x\ty"\n', [["k", "v"], ["a", "x\ty"]]),
    ],
)
def test_what_only_looks_like_a_comment_or_an_odd_quote_is_kept(content, rows):
    assert read(content) == rows


def test_the_options_overrule_the_guesses():
    assert read("# a\nk,v\n#b,2\nc,3\n", comment="none")[1] == ["#b", "2"]
    assert read("k,v\n%a,1\nb,2\n", comment="%") == [["k", "v"], ["b", "2"]]
    assert read('k,v\n"a",1\n', quote="none")[1] == ['"a"', "1"]
    assert read('k,v\n"a\\\\b",x\\"\n', escape="\\")[1] == ["a\\b", 'x"']
    with pytest.raises(Refusal, match="quote"):
        read('k\tv\n"Best" of\t1\n', quote='"')
    with pytest.raises(Refusal, match="quote"):
        read('k,v\n"say \\"hi\\"",1\n', escape='"')


def test_a_block_list_with_commas_in_its_comments_is_one_column():
    content = "# Blocked, by us\n# Today, at noon\n192.0.2.1\n# a, b, c\n192.0.2.2\n"
    assert read(content, header=False) == [["column_1"], ["192.0.2.1"], ["192.0.2.2"]]
    assert read("# address\n192.0.2.1\n", key=["address"]) == [["address"], ["192.0.2.1"]]


def test_a_zeek_log_has_its_names_over_the_right_columns():
    assert read(ZEEK) == [["ts", "id.resp_p", "note"], ["1.5", "80", '"open'], ["2.5", "53", "-"]]
    result = run(plan_of(MARK), ZEEK + ZEEK)
    assert (
        result.content == b"ts\tid.resp_p\tnote\tmark\n" + b'1.5\t80\t"open\tx\n2.5\t53\t-\tx\n' * 2
    )
    assert "6 comment lines among the rows were skipped, the first on line 7" in str(
        result.summary.notices
    )


@pytest.mark.parametrize("between", [" ", "\t"])
def test_a_w3c_log_has_its_names(between):
    content = f"#Version: 1.0\n#Fields: date c-ip\n2026-01-01{between}192.0.2.1\n"
    assert read(content) == [["date", "c-ip"], ["2026-01-01", "192.0.2.1"]]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (ZEEK + ZEEK.replace("ts\tid.resp_p", "id.resp_p\tts"), "Line 10: The log's fields change"),
        ("a,b,c\n1,2,3\nb,a,c\n2,1,3\n", "Line 3: The header comes again"),
        ("a,b\n1,2\na,b,c\n1,2,3\n", "Line 3: The header comes again"),
    ],
)
def test_a_second_header_with_other_columns_is_refused(content, said):
    with pytest.raises(Refusal, match=said):
        read(content)


@pytest.mark.parametrize("content", ['n in\n1 a\n"2 3" b\n', '  n   in \n  1   a\n"2 3" b  \n'])
def test_columns_parted_by_spaces_are_a_table_if_the_rules_read_one(content):
    result = run(plan_of(lookup(), t="k,v\na,A\nb,B\n"), content)
    assert rows_of(result.content, " ") == [["n", "in", "out"], ["1", "a", "A"], ["2 3", "b", "B"]]
    assert read("Service Name\nVirtual Machines\n") == [["Service Name"], ["Virtual Machines"]]


def test_a_shifted_row_is_rejected_though_its_last_cell_is_empty():
    for end in ("", ","):
        content = (
            f"name,cost,note\nShop,4,{end}\nShop, Inc.,7,{end}\n"
            + f"Shop,4,{end}\n" * bool(end) * 20
        )
        assert rows_of(run(plan_of(MARK), content).rejects)[1][0] == "3"


def test_short_rows_are_counted():
    notices = run(
        plan_of(MARK), "a,b,c\n" + "1,2,3\n" * 50 + "1,2\n1,2\n1,2,3\n", chunk=40
    ).summary.notices
    assert notices == [
        "2 rows had too few cells and were padded with empty ones, the first on line 52."
    ]


@pytest.mark.parametrize("before", [0, FAR])
@pytest.mark.parametrize(
    ("odd", "rows"),
    [
        (
            'a\t"Open\t1\nb\tplain\t2\nc\t12"\t3\n',
            [["a", '"Open', "1"], ["b", "plain", "2"], ["c", '12"', "3"]],
        ),
        (
            'a\t"Best" of\t1\nb\t"Open\t12"\nc\tx\t"\n',
            [["a", '"Best" of', "1"], ["b", '"Open', '12"'], ["c", "x", '"']],
        ),
        ('a\t"say \\"hi\\""\t1\nb\t"12\\""\t2\n', [["a", 'say "hi"', "1"], ["b", '12"', "2"]]),
        (
            'a,"say \\"hi\\", twice",1\nb,"x\\",\\"y",2\nc,"12\\"",3\n',
            [["a", 'say "hi", twice', "1"], ["b", 'x","y', "2"], ["c", '12"', "3"]],
        ),
    ],
)
def test_odd_quotes_read_the_same_wherever_they_first_come(odd, rows, before):
    delimiter = odd[1]
    content = f"k{delimiter}v{delimiter}n\n" + f"plain{delimiter}words{delimiter}0\n" * before + odd
    assert records(content, chunk=100_000)[before:] == rows


def test_backslashes_give_the_result_that_doubled_quotes_give():
    escaped, doubled = '"k","v"\n"a","say \\"hi\\""\n', '"k","v"\n"a","say ""hi"""\n'
    assert run(plan_of(MARK), escaped).content == run(plan_of(MARK), doubled).content


@pytest.mark.parametrize("seed", range(40))
def test_any_dialect_gives_its_rows_in_any_chunks(seed):
    chance = random.Random(seed)
    dialect = chance.choice(["raw tabs", "excel tabs", "backslashes"])
    pieces = [
        "a",
        "é",
        " b",
        '"',
        '"',
        ",",
        "#",
        *([chance.choice("\n\t")] if dialect != "raw tabs" else []),
    ]
    rows = [
        [f"r{n}", *("".join(chance.choices(pieces, k=chance.randrange(1, 5))) + "z" for _ in "ab")]
        for n in range(30)
    ]
    out = io.StringIO()
    out.write("# made, for a test\n")
    writer = {
        "raw tabs": lambda row: out.write("\t".join(row) + "\n"),
        "excel tabs": csv.writer(out, delimiter="\t").writerow,
        "backslashes": csv.writer(
            out, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL
        ).writerow,
    }[dialect]
    for row in [["k", "v", "w"], *rows]:
        writer(row)
        out.write(chance.choice(["", "", "", '# a, "comment\n']))
    sizes = {"chunk": chance.choice([20, 90, 10**6]), "block": chance.choice([1, 50, 10**5])}
    assert records(out.getvalue(), **sizes) == rows


@pytest.mark.parametrize("rows", ["Smith,J,1,\nb,2,3\n", "Smith,J,x,\nb,y,z\n"])
def test_a_shifted_row_is_rejected_in_a_table_of_two(rows):
    assert rows_of(run(plan_of(MARK), f"k,v,w\n{rows}").rejects)[1][0] == "2"


@pytest.mark.parametrize("header", [",a,b", '"","a","b"', ", a, b"])
def test_a_header_whose_first_name_is_blank_is_skipped_when_it_comes_again(header):
    assert [row[0] for row in read(f"{header}\n0,x,y\n{header}\n1,z,w\n")[1:]] == ["0", "1"]


@pytest.mark.parametrize("content", ["Name,Type\nid,int\nType,Name\n", "word\nwood\nword\nwork\n"])
def test_a_row_of_words_that_are_also_names_is_kept_and_pointed_out(content):
    assert read(content) == rows_of(content.encode())
    [notice] = run(plan_of(MARK), content).summary.notices
    assert "own names was kept among the records, on line 3" in notice


def test_a_name_among_addresses_or_numbers_is_a_header():
    assert read("ip\n192.0.2.1\nip\n192.0.2.2\n")[1:] == [["192.0.2.1"], ["192.0.2.2"]]
    with pytest.raises(Refusal, match="The header comes again"):
        read("k,v\na,1\nv,k\n2,b\n")


@pytest.mark.parametrize("rows", ["#1,a\n#2,b\n", "#1,a\n2,b\n3,c\n", "1,a\n#2,b\n3,c\n"])
def test_a_header_that_starts_with_a_hash_makes_no_comments_of_its_rows(rows):
    assert read(f"# Ref,in\n{rows}")[1:] == rows_of(rows.encode())


def test_a_file_of_comments_alone_is_refused_as_such():
    with pytest.raises(Refusal, match="only comment lines"):
        read("# A feed, of sorts\n#\n# END 0 entries\n")


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize("block", [1, 9, 14, 20, 9999])
def test_a_cell_of_several_lines_reads_the_same_in_any_blocks(delimiter, block):
    cell = "x\ny|z\nand then some more\nend".replace("|", delimiter)
    content = f'k{delimiter}v\na{delimiter}"{cell}"\nb{delimiter}2\n'
    assert records(content, block=block) == [["a", cell], ["b", "2"]]


def test_the_order_of_notices_does_not_depend_on_the_blocks():
    content = "# note\na,b,c\n1,2,3\n1,2\na,b,c\n# more\n1,2,3\n"
    one, other = (run(plan_of(MARK), content, block=n).summary.notices for n in (1, 999))
    assert one == other
    assert len(one) == 4
