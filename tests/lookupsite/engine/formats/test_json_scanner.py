"""The kernels that check and split JSON, beside Python's own module."""

import json
import random

import msgspec
import numpy as np

from lookupsite.engine.columns import arrays
from lookupsite.engine.formats.json.objects import Objects
from lookupsite.engine.formats.json.splitter import split_values
from lookupsite.engine.formats.json.tokens import loads
from lookupsite.engine.formats.window import with_slack

KEYS = ["a", "b", "", 'say "a"', "é", "k" * 61, "k" * 70]
SCALARS = [None, True, False, 0, -12, 1.5, -2.5e-30, 1e22, 10**30]


def value(chance, depth):
    kind = chance.randrange(4 if depth else 2)
    if kind == 0:
        return chance.choice(SCALARS)
    if kind == 1:
        letters = chance.choice(["ab", 'ab"\\\n\0é😀{}[],:', "\\"])
        return "".join(chance.choices(letters, k=chance.choice([0, 1, 5, 55, 64, 130])))
    if kind == 2:
        return [value(chance, depth - 1) for _ in range(chance.randrange(3))]
    return record(chance, depth - 1)


def record(chance, depth=3):
    keys = KEYS[:3] if chance.random() < 0.6 else chance.sample(KEYS, chance.randrange(5))
    return {key: value(chance, depth) for key in keys}


def spelled(chance, each):
    style = chance.choice([{"separators": ",:"}] * 3 + [{}, {"indent": "\t"}])
    return json.dumps(each, ensure_ascii=chance.random() < 0.3, **style)


def damaged(chance, text):
    for _ in range(chance.choice([0, 1, 1, 2])):
        at = chance.randrange(len(text) + 1)
        new = chance.choice([*'{}[]",:\\ \n\t\x0b\0019-+.eEut', "", "null", '"a":'])
        text = text[:at] + new + text[at + chance.randrange(2) :]
    return text


def parsed(text):
    try:
        return json.loads(text) if text.startswith("{") else None
    except ValueError:
        return None


def test_objects_are_valid_and_have_members_as_python_says():
    chance = random.Random(1)
    texts = [damaged(chance, spelled(chance, record(chance))) for _ in range(8000)]
    texts += [f'{{"a":{n}}}' for n in ["01", "-", "1.", ".1", "1e", "-0E+1", "nul", "[1,]", "[1}"]]
    objects = Objects.of(arrays.texts(texts), may_be_invalid=True)
    expected = list(map(parsed, texts))
    assert 2000 < expected.count(None) < 6000
    assert (objects.depths > 0).tolist() == [each is not None for each in expected]
    assert set(objects.encoded_keys) >= set(KEYS)
    for key in KEYS:
        tokens = objects.tokens(objects.find(key)).to_pylist()
        assert [[json.loads(token)] if token else [] for token in tokens] == [
            [each[key]] if each and key in each else [] for each in expected
        ]
    for n in (objects.depths == 0).nonzero()[0]:  # so there are words for each mistake
        try:
            loads(texts[n], msgspec.json.Decoder(msgspec.Raw))
        except msgspec.DecodeError:
            continue
        assert not texts[n].startswith("{")


def test_every_repeat_of_a_key_is_marked_in_objects_that_are_alike():
    objects = Objects.of(arrays.texts(['{"a":1,"b":2,"a":3}'] * 3))
    assert objects.find("a", marks := np.zeros(9, np.int32)).tolist() == [2, 5, 8]
    assert marks.tolist() == [1, 0, 1] * 3


def test_an_array_is_split_into_its_values_with_their_lines():
    chance = random.Random(2)
    values = [spelled(chance, value(chance, 3)) for _ in range(2000)]
    text = "".join(chance.choice(["", " ", "\n", "\r\n\n"]) + each + "," for each in values)
    data = (text[:-1] + "]").encode()
    split = split_values(with_slack(data), len(data), bracketed=True)
    assert [data[a:b].decode() for a, b in zip(split.starts, split.ends, strict=True)] == values
    assert split.record_lines.tolist() == [data.count(b"\n", 0, start) for start in split.starts]
    assert (split.closed, split.size, split.lines) == (True, len(data), data.count(b"\n"))
