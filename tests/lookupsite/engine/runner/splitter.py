"""Any text, in any chunks, against Python's `csv` in strict mode.

python -m tests.lookupsite.engine.runner.splitter SECONDS
"""

import csv
import io
import random
import re
import sys
import time

from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import inspect_file
from lookupsite.engine.limits import LineFault
from tests.support.engine import LIMITS, MARK, plan_of, rows_of, run, source_of

OPTIONS = {"delimiter": ",", "skip_rows": 0, "skip_footer": 0, "encoding": "utf-8"}

PIECES = [
    "a",
    "é",
    "x" * 61,
    ",",
    ",",
    ",",
    "\n",
    "\n",
    "\r\n",
    "\r",
    '"',
    '""',
    ',"',
    '",',
    '"\n',
    " ",
]


def random_text(chance):
    if chance.random() < 0.3:
        return "".join(chance.choices(PIECES, k=chance.randrange(60)))
    out = io.StringIO()
    writer = csv.writer(
        out, lineterminator="\r\n", quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    for _ in range(chance.randrange(25)):
        width = chance.choice([3, 3, 3, 3, 1, 4])
        writer.writerow(
            "".join(chance.choices(PIECES, k=chance.randrange(5))) for _ in range(width)
        )
        out.write(chance.choice(["", "", "", "\n", '27" screen,a,b\n', "a,b,c\r"]))
    text = out.getvalue()
    return text[: chance.choice([len(text), len(text), chance.randrange(len(text) + 1)])]


def reference(text):
    """The rows that fit three columns, and the lines of those that do not."""
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    rows, rejected, line = [], [], 1
    most = inspect_file(source_of(text), FileOptions(**OPTIONS), LIMITS).most_cells
    for row in reader:
        if any(cell.strip(" ") for cell in row[3:]) or (
            len(row) > most and "".join(row).strip(" ")
        ):
            rejected.append(line)
        elif any(cell.strip(" ") for cell in row) or (len(row) == 1 and _is_quoted(text, line)):
            rows.append([*(row + [""] * 3)[:3], "x"])
        line = reader.line_num + 1
    return rows[1:], rejected


def _is_quoted(text, line):
    return io.StringIO(text, newline="").readlines()[line - 1].startswith('"')


def outcome(plan, text, **sizes):
    """As `reference` has it, or the line of the fault."""
    try:
        result = run(plan, text, **OPTIONS, **sizes)
    except LineFault as fault:
        return fault.line
    return rows_of(result.content)[1:], [int(row[0]) for row in rows_of(result.rejects)[1:]]


def check(plan, seed):
    chance = random.Random(seed)
    text = "h1,h2,h3\n" + random_text(chance)
    sizes = {
        "chunk": chance.choice([7, 30, 100, 10**6]),
        "block": chance.choice([1, 16, 200, 10**5]),
    }
    got = outcome(plan, text, **sizes)
    assert got == outcome(plan, text), (seed, text)
    try:
        expected = reference(text)
    except csv.Error:
        # The one difference that we mean: spaces may follow a closing quote.
        assert isinstance(got, int) or re.search(r'" +([,\r\n]|\Z)', text), (seed, text)
    else:
        assert got == expected, (seed, text, got, expected)


if __name__ == "__main__":
    marking, deadline, tried = plan_of(MARK), time.monotonic() + int(sys.argv[1]), 0
    while time.monotonic() < deadline:
        check(marking, tried)
        tried += 1
    print(f"{tried:,} files agreed")
