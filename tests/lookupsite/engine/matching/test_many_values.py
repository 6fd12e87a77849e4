"""The searches that make large batches quick, against plain ways of doing the same."""

import random

import pyarrow.compute as pc
import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from lookupsite.engine.columns import arrays
from lookupsite.engine.matching import aho_corasick, ngrams, regex, substrings
from lookupsite.engine.values.patterns import naming_first_group, options, required_texts
from tests.support.engine import events, lookup, plan_of, seeded, table_of

SYNTAX = r"""
    a a b b ab ba K k s - . ^ $ | * + ? ( ) { } [ ] é (?i) (?: (?i: (?P<n> (?<m> {0} {0,1} {2} {,1}
    \. \\ \( \| \b \w \x61 \x{62} \141 \x{17f} \pL \p{Ll} \Q \E \Q\E \Q(|\E
    [ab] []a] [^]a] [a|(] [\]a] [[] [[:alpha:]|(] [+-[:alpha:] [\d-[:alpha:]|] [a-]
"""


def patterns(chance, count):
    """Valid ones, of every part of the syntax."""
    found = []
    while len(found) < count:
        pattern = "".join(chance.choices(SYNTAX.split(), k=chance.randint(1, 7)))
        try:
            re2.compile(pattern, options(False))
        except re2.error:
            continue
        found.append(pattern)
    return found


def words(chance, letters, count):
    return ["".join(chance.choices(letters, k=chance.randint(1, 6))) for _ in range(count)]


def rows_found(op, cells, inputs, **match):
    table = table_of([("k", "v"), *((cell, f"r{n}") for n, cell in enumerate(cells))])
    rule = lookup(op) | {"pick": "all"}
    rule["match"][0] |= match
    answers = events(plan_of(rule, t=table), [{"in": each} for each in inputs])
    return [[cells[int(row[1:])] for row in each.get("out") or ()] for each in answers]


@seeded(300)
@given(
    st.lists(st.text("abé", max_size=7), max_size=30),
    st.lists(st.text("abéz"), max_size=5),
    st.sampled_from([8, 32, 1 << 20]),
)
def test_the_automaton_finds_each_needle_once(needles, cells, moves):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aho_corasick, "_MOST_MOVES", moves)
        automaton = aho_corasick.build_automaton(arrays.texts(needles))
    found = aho_corasick.find_needles(automaton, arrays.texts(cells))
    assert sorted(zip(*found, strict=True)) == [
        (at, number)
        for at, cell in enumerate(cells)
        for number, needle in enumerate(needles)
        if needle and needle in cell
    ]


@pytest.mark.parametrize("most_bytes", [0, ngrams.MOST_BYTES])
@pytest.mark.parametrize("letters", ["a", "ab", "abcé"])
def test_inputs_are_found_in_cells_with_or_without_ngrams(monkeypatch, most_bytes, letters):
    monkeypatch.setattr(ngrams, "MOST_BYTES", most_bytes)
    monkeypatch.setattr(substrings, "_INPUTS_AT_ONCE", 70)
    chance = random.Random(1)
    cells = sorted({"".join(words(chance, letters, 4)) for _ in range(150)})
    text = "".join(cells)  # so that some inputs run from one cell into the next
    inputs = [
        text[at : at + chance.randint(1, 14)] for at in chance.choices(range(len(text)), k=400)
    ]
    assert rows_found("key_contains_input", cells, inputs) == [
        [cell for cell in cells if each in cell] for each in inputs
    ]


def test_a_match_holds_the_texts_that_its_pattern_requires():
    assert required_texts(r"^VM-\d+\.eu?$|db(1|2)x") == [["", "vm-", "", ".e", "", ""], ["db", "x"]]
    chance = random.Random(2)
    inputs = words(chance, "aabbKks-.{}]|(", 150)
    for pattern in patterns(chance, 1000):
        needs, search = required_texts(pattern), re2.compile(pattern, options(True)).search
        for each in inputs:
            if not any(all(text in each.lower() for text in texts) for texts in needs):
                assert not search(each), (pattern, each)


def test_naming_the_first_group_keeps_what_it_captures():
    chance = random.Random(3)
    inputs = words(chance, "aabbKks-.]|(é", 20)
    for pattern in patterns(chance, 1000):
        if r"\Q" not in pattern.rpartition(r"\E")[2]:  # which would swallow the bracket
            named = naming_first_group(pattern, "value")
            plain = re2.compile(pattern, options(False))
            wanted = [
                found and (found[min(plain.groups, 1)] or "") for found in map(plain.search, inputs)
            ]
            got = pc.extract_regex(arrays.texts(inputs), named).to_pylist()
            assert [each and each["value"] for each in got] == wanted, pattern


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_regexes_tried_on_many_inputs_at_once_match_the_same(monkeypatch, seed, fold):
    monkeypatch.setattr(regex, "_WORTH_A_CALL", 12)
    chance = random.Random(seed)
    cells = sorted({f"x?{each}" for each in patterns(chance, 1 + seed)})
    inputs = words(chance, "aaabbbAKks-.é\u017f", 300)
    searches = {cell: re2.compile(cell, options(fold)).search for cell in cells}
    assert rows_found("regex", cells, inputs, ignore_case=fold) == [
        [cell for cell in cells if searches[cell](each)] for each in inputs
    ]
