"""All columns of a block in one pass are what each gives alone."""

import csv
import io
import json
import random

import pytest

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import first_block, inspect_file
from tests.support.engine import LIMITS, source_of


def some_rows(seed):
    chance = random.Random(seed)

    def cell(choices):
        """Alike but for one letter, which may be anywhere."""
        number = chance.randrange(choices)
        letters = ['"' if number % 7 == 0 else "a"] * (number % 50)
        letters.insert(number // 50 % 50, str(number // 2500 or ""))
        return "".join(letters)

    size = chance.choice([3, 700, 2500])
    return [[cell(choices) for choices in (2, 60, 5000, 10**6)] for _ in range(size)]


def block_of(text, name, **options):
    source = source_of(text, name)
    return first_block(
        source, inspect_file(source, FileOptions(**options), LIMITS), LIMITS, 1 << 20
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_every_cell_is_found(format, seed, monkeypatch):
    monkeypatch.setattr("lookupsite.engine.columns.repeats._BATCH_CELLS", 2200)
    rows = [row[: 4 - (n % 10 == 9)] for n, row in enumerate(some_rows(seed))]
    if format == "csv":
        csv.writer(out := io.StringIO()).writerows(["abcd", *rows])
        block = block_of(out.getvalue(), "f.csv", delimiter=",", skip_rows=0, skip_footer=0)
    else:
        lines = (json.dumps(dict(zip("abcd", row, strict=False))) for row in rows)
        block = block_of("\n".join(lines), "f.jsonl")
    block.load_columns()
    found = zip(*(block.column(name).cells().to_pylist() for name in "abcd"), strict=True)
    assert list(map(list, found)) == [[*row, ""][:4] for row in rows]
    assert len(block.column("a").values) <= 2
