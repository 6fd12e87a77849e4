"""Changes that drop the second of three rows and split the others, through every writer."""

import io
import json

import numpy as np
import pytest

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.column import ABSENT, column_of
from lookupsite.engine.events import event_answers, read_events
from lookupsite.engine.formats.base import Target
from lookupsite.engine.formats.blocks import Changes, ShapeSurvey
from lookupsite.engine.formats.options import FileOptions
from lookupsite.engine.formats.reader import inspect_file, read_blocks
from lookupsite.engine.formats.registry import FORMATS, RESULT_FORMATS
from tests.support.engine import LIMITS, plan_of, read, run, source_of

CSV = 'id,team\r\n"a",p\r\nb,q\r\nc,r'
EVENTS = b'[{"id":"a","team":"p"},{"id":"b","team":"q"},{"id":"c","team":"r"}]'
SPLIT = [["id", "team"], ["a", "x"], ["a", "p"], ["c", "y"], ["c", "z"]]


def split():
    teams = column_of(arrays.texts(["x", "", "y", "z"]))
    teams.kinds[1] = ABSENT
    return Changes({"team": teams}, rows=np.array([0, 0, 2, 2]))


def written(content, format_, changes):
    source, out = source_of(content), io.BytesIO()
    layout = inspect_file(source, FileOptions(), LIMITS)
    for block in read_blocks(source, layout, LIMITS):
        (survey := ShapeSurvey(typed=True)).add(block, changes)
        writer = FORMATS[format_].writer(Target(out.write, source, layout, survey.shape, True))
        writer.write(block, changes)
    footer = writer.finish()
    return out.getvalue() + writer.file_ending([(out.tell(), footer)])


@pytest.mark.parametrize("result", RESULT_FORMATS)
@pytest.mark.parametrize("given", RESULT_FORMATS)
def test_each_part_of_a_split_row_has_its_own_values(given, result):
    content = run(plan_of(), CSV, format=given).content
    assert read(written(content, result, split())) == SPLIT


def test_csv_keeps_its_bytes_and_ends_the_copies_of_a_last_row_that_had_no_line_end():
    assert written(CSV, "csv", split()) == b'id,team\r\n"a",x\r\n"a",p\r\nc,y\r\nc,z'


@pytest.mark.parametrize("format_", ["csv", "jsonl"])
def test_a_result_can_be_many_times_the_size_of_its_block(format_):
    content = run(plan_of(), CSV, format=format_).content
    many = Changes(rows=np.repeat([0, 2], 2000))
    assert read(written(content, format_, many))[1:] == [["a", "p"]] * 2000 + [["c", "r"]] * 2000


def test_a_json_array_gets_an_element_for_each_part():
    assert read(written(EVENTS, "json", split())) == SPLIT


def test_an_event_is_answered_with_an_array_if_split_and_with_null_if_dropped():
    changes = split().take(np.array([0, 1, 2]))
    assert list(map(json.loads, event_answers(read_events(EVENTS, False, LIMITS), changes))) == [
        [{"id": "a", "team": "x"}, {"id": "a", "team": "p"}],
        None,
        {"id": "c", "team": "y"},
    ]
