"""Saves that arrive at the same moment, on PostgreSQL and through several web processes."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import urllib3

from tests.support.site import Refused, rule


def at_once(action, arguments):
    def attempt(argument):
        try:
            return action(argument)
        except Refused as refusal:
            return refusal

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(attempt, arguments))


def test_edits_to_different_rows_all_count_and_one_cell_has_one_winner(live):
    site = live.site
    lookup = site.lookup("k,v\n" + "".join(f"k{n},old\n" for n in range(6)))
    path = f"lookups/{lookup['id']}/"

    def save(row, value, version):
        changes = {"version": version, "update": [{"id": row, "cells": {"v": value}}]}
        return site.wait(f"{path}versions/{site.post(f'{path}edits/', changes)['number']}/")

    at_once(lambda row: save(row, "new", 1), range(6))
    assert [row["v"] for row in site.current(lookup)] == ["new"] * 6

    answers = at_once(lambda value: save(0, value, 7), "abcd")
    winners = [v for v, answer in zip("abcd", answers, strict=True) if isinstance(answer, dict)]
    assert winners == [site.current(lookup)[0]["v"]]


def test_changes_to_different_settings_of_a_pipeline_all_count(live):
    site = live.site
    lookup = site.lookup("k,v\na,1\n")
    path = f"pipelines/{site.pipeline(rule(lookup))['id']}/"
    changes = {"description": "Mine", "remove_fields": ["ssn"], "tags": ["a"], "weight": "Cost"}
    at_once(lambda key: site.post(path, {key: changes[key]}, "PATCH"), list(changes))
    assert site.get(path).items() >= changes.items()


def test_a_form_sent_four_times_at_once_acts_once(live, page):
    page.goto(address := live.url("tokens/"))
    hidden = re.findall(r'name="(csrfmiddlewaretoken|submission)" value="(\w+)"', page.content())
    form = urlencode(dict(hidden) | {"name": "Once", "role": 1})
    headers = {
        "Cookie": "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies()),
        "Content-Type": "application/x-www-form-urlencoded",
    }
    answers = at_once(
        lambda _: urllib3.request("POST", address, body=form, headers=headers, redirect=False),
        range(4),
    )
    assert sorted(answer.status for answer in answers) == [200, 302, 302, 302]
    assert [each["name"] for each in live.site.get("tokens/")["results"]].count("Once") == 1
