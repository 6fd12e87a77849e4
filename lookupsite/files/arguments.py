"""A file and its options, as commands take them."""

import shutil
import sys
import tempfile
from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from lookupsite.engine.formats.source import Source


def add_file_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("file options, for where the guess is wrong").add_argument
    add("--encoding")
    add("--delimiter")
    add("--quote", choices=('"', "none"))
    add("--escape", choices=('"', "\\"), help="what comes before a quote inside a cell")
    add("--comment", metavar="MARK", help="how a comment line starts, or none")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=int, metavar="N")
    add("--skip-footer", type=int, metavar="N")
    add("--sheet")
    add("--member", metavar="PATTERN", help="the file to read in an archive")
    add("--records", metavar="PATH", help="the array that holds a JSON document's records")
    add("--language", help="of the names in a MaxMind database; by default, en")
    add("--date-order", choices=("dmy", "mdy"))
    add("--decimal", choices=(".", ","), metavar="MARK")


@contextmanager
def local_source(path: Path, start: bytes = b"") -> Iterator[Source]:
    """`-` is standard input. A pipe is saved first, since the reader goes back and forth.

    `start` is what has been read of it already.
    """
    if str(path) != "-" and path.is_file():
        yield Source.at(path)
        return
    pipe = nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    with pipe as stream, tempfile.NamedTemporaryFile() as saved:
        saved.write(start)
        shutil.copyfileobj(stream, saved, 1 << 20)
        saved.flush()
        yield Source.at(Path(saved.name), "input")
