"""Many tags are read at once, and must give what each would alone."""

import pytest

from tests.support.engine import events, plan_of

RULE = {"name": "r", "type": "extract", "from": "tags", "json_key": "team", "field": "out"}
USUAL = ['{"team": "a\\"N"}', '"team": "N"', '{"x": N}', '{"team": N, "team": 2}', "NULL", ""]
LOOSE = ['{" Team": "N"}', '{"TEAM": "N", " Team": "b"}', '{"t\\u0065am": [N]}', "{'team': 'N'}"]
BROKEN = ['{"team": "N"} {"team": 1}', '{"team": N,}']


@pytest.mark.parametrize("forms", [USUAL, USUAL + LOOSE[:1], USUAL + LOOSE, USUAL + BROKEN])
def test_many_tags_read_as_few_do(forms):
    plan = plan_of(RULE)
    sent = [
        {"tags": form.replace("N", str(n), "NULL" not in form)} for n in range(50) for form in forms
    ]
    in_small_batches = [
        e for at in range(0, len(sent), 50) for e in events(plan, sent[at : at + 50])
    ]
    assert events(plan, sent) == in_small_batches
    assert in_small_batches[0]["out"] == 'a"0'
