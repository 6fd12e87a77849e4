import subprocess
import sys

import pytest
from msgspec.structs import replace

from lookupsite.engine.formats import reader, registry
from lookupsite.engine.formats.base import Reader
from lookupsite.engine.formats.blocks import block_of
from lookupsite.engine.formats.format import Format
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.registry import FORMATS, RESULT_FORMATS
from tests.support.engine import LIMITS, MARK, plan_of, read, run, source_of


class WordsReader(Reader):
    signatures = (b"\0words ",)

    def inspect(self, source, layout, options, limits, expected):
        return replace(layout, names=["word"])

    def read(self, source, layout, limits, cursor, ahead):
        with source.open() as file:
            yield block_of(layout.names, [[word] for word in file.read().decode().split()[1:]])


@pytest.mark.parametrize("name", RESULT_FORMATS)
def test_each_format_detects_and_reads_what_it_wrote(name):
    content = run(plan_of(MARK), "a,b\n" + "x,y\n" * 3, format=name, chunk=4).content
    assert reader.inspect_file(source_of(content), FileOptions(), LIMITS).format == name
    assert read(content) == [["a", "b", "mark"], *[["x", "y", "x"]] * 3]


def test_a_format_that_is_only_read_gives_a_csv_result(monkeypatch):
    words = Format(
        name="words",
        label="Words",
        extensions=(".words",),
        content_type="application/octet-stream",
        reader_class=f"{__name__}:WordsReader",
    )
    monkeypatch.setitem(FORMATS, words.name, words)
    assert run(plan_of(MARK), b"\0words one two").content == b"word,mark\none,x\ntwo,x\n"


def test_the_registry_imports_neither_arrow_nor_numba():
    code = f"import sys, {registry.__name__}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "pyarrow"} & set(imported)


def test_a_preview_shows_the_usual_guesses_too():
    def shown(content):
        return registry.options_in_use(
            reader.inspect_file(source_of(content), FileOptions(), LIMITS)
        )

    assert shown("k,v\na,1\n") == [
        *("Encoding: ASCII so far", "Delimiter: comma", "Quotes: enclose cells"),
        *('A quote in a cell: ""', "Comments start with: none", "First row: column names"),
        *("Lines skipped at the top: 0", "Lines skipped at the end: 0"),
    ]
    assert shown('{\n"a": [{"é": 1}]}') == ["Encoding: UTF-8", "JSON array of records: a"]
