"""The kernels that escape and unescape cells, beside Python's own modules."""

import csv
import io
import json
import random

import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import NUMBER, column_of
from lookupsite.engine.formats.csv.writer import csv_bytes
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.tokens import dumps, read_tokens, write_tokens
from lookupsite.engine.values.numbers import format_numbers
from tests.support.engine import plan_of, rows_of, run


def cells(count=3000):
    """Of every length around those that the kernels copy or search at once."""
    chance, odd = random.Random(1), '",\\/\r\n\t\b\f\0\x1f\x7féu€😀'
    return [
        "".join(
            chance.choice(odd if chance.random() < share else "abc")
            for _ in range(chance.randrange(140))
        )
        for share in chance.choices([0, 0.02, 0.5], k=count)
    ]


def test_json_strings_are_written_and_read_back():
    texts = cells()
    assert write_tokens(column_of(arrays.texts(texts))).to_pylist() == list(map(dumps, texts))
    for spell in (json.dumps, dumps):
        read = read_tokens(arrays.texts(map(spell, texts)), np.arange(len(texts)))
        assert read.cells().to_pylist() == texts


def test_only_numbers_that_json_cannot_hold_are_spelled_anew():
    chance = random.Random(1)
    texts = ["".join(chance.choices("0019-+.eE,", k=chance.randrange(1, 6))) for _ in range(5000)]
    numbers = arrays.texts(texts)
    assert write_tokens(column_of(numbers, NUMBER)).equals(format_numbers(numbers))


def test_half_of_a_surrogate_pair_is_replaced():
    tokens = [r'"\ud83d"', r'"\ude00\uD83D\uDE00"', r'"\ud83d\u0041\/"']
    read = read_tokens(arrays.texts(tokens), np.arange(3))
    assert read.cells().to_pylist() == ["\ufffd", "\ufffd😀", "\ufffdA/"]


def test_csv_cells_are_read_back():
    texts = cells()
    written = csv_bytes([arrays.texts(texts[n::3]) for n in range(3)], raw=True)
    rows = csv.reader(io.StringIO(str(written, "utf-8"), newline=""))
    assert [cell for row in rows for cell in row] == texts


def test_cell_spans_follow_keys_in_any_order_and_spelling():
    objects = Objects.of(arrays.texts(['{"a":1,"b":"\\n"}', '{"b":2,"\\u0061":3,"b":4}', "{}"]))
    for rows, expected in (
        (objects, [["\n", "1"], ["4", "3"], ["", ""]]),
        (objects.take(np.array([1, 0, 0])), [["4", "3"], ["\n", "1"], ["\n", "1"]]),
    ):
        spans = rows.cell_spans(["b", "a"])
        text = spans.data.tobytes() + spans.decoded.tobytes()
        assert [[text[a:b].decode() for a, b in row] for row in spans.bounds] == expected


def test_cells_go_from_csv_to_json_lines_and_back():
    texts = cells()
    rows = [["a", "b", "c"], *([f"x{texts[n]}", *texts[n + 1 : n + 3]] for n in range(0, 3000, 3))]
    csv.writer(out := io.StringIO()).writerows(rows)
    lines = run(plan_of(), out.getvalue(), format="jsonl", delimiter=",", skip_footer=0).content
    assert [list(json.loads(line).values()) for line in lines.splitlines()] == rows[1:]
    for text in (lines, "".join(json.dumps(json.loads(n)) + "\n" for n in lines.splitlines())):
        assert rows_of(run(plan_of(), text, format="csv").content) == rows
