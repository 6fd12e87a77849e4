"""Matching as the manual words it: every row is tried against every record."""

import ipaddress
import math
import re
import unicodedata
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation


def plain(text, fold=False):
    text = unicodedata.normalize("NFC", text.strip())
    return unicodedata.normalize("NFC", text.casefold()) if fold else text


def address(text):
    try:
        found = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(found, "ipv4_mapped", None) or found


def point(kind, text, is_end=False):
    try:
        if kind == "number":
            return Decimal(text)
        if kind == "date" and "T" in text:
            return Decimal(datetime.fromisoformat(text + "Z").timestamp())
        if kind == "date":
            moment = datetime.combine(date.fromisoformat(text), time.max if is_end else time.min)
            return Decimal(f"{datetime.fromisoformat(moment.isoformat() + 'Z').timestamp():.6f}")
    except (InvalidOperation, ValueError):
        return None
    return (found := address(text)) and int(found) + (found.version == 6) * 2**32


def rank_in_range(match, value, row):
    kind = match["column"].removesuffix("_from")
    low, high = row[match["column"]], row.get(match.get("end_column"), "")
    if (at := point(kind, value)) is None:
        return None
    if kind == "ip" and not high and address(low).version != address(value).version:
        return None
    low = point(kind, low) if low else -math.inf
    high = point(kind, high, is_end=True) if high else math.inf
    if not low <= at <= high:
        return None
    return (1, -low) if high == math.inf else (0, high - low)


def rank(match, value, row):
    """None if the row does not match, and otherwise the lower the better."""
    op, fold = match["op"], match.get("ignore_case", False)
    if op == "range":
        return rank_in_range(match, value.strip(), row)
    raw, cell, given = row[match["column"]], plain(row[match["column"]], fold), plain(value, fold)
    if not cell or not (given or op == "wildcard"):
        return None
    if op == "cidr":
        network, found = ipaddress.ip_network(cell), address(given)
        return -network.prefixlen if found and found in network else None
    if op == "domain":
        name, host = (f".{each.lower().rstrip('.')}" for each in (cell, given))
        return -len(name) if host.endswith(name) else None
    pattern = re.escape(cell).replace(r"\*", ".*").replace(r"\?", ".")
    holds, score = {
        "exact": lambda: (cell == given, plain(raw) != plain(value)),
        "one_of": lambda: (given in [piece.strip() for piece in cell.split("|")], 0),
        "prefix": lambda: (given.startswith(cell), -len(cell)),
        "key_in_input": lambda: (cell in given, -len(cell)),
        "key_contains_input": lambda: (given in cell, len(cell)),
        "wildcard": lambda: (re.fullmatch(pattern, given), -len(re.sub("[*?]", "", cell))),
        "regex": lambda: (re.search(raw, plain(value), re.IGNORECASE * fold), 0),
    }[op]()
    return score if holds else None


def look_up(matches, pick, record, rows):
    """The value that the rule writes, and whether it is ambiguous."""
    ranked = [([rank(m, record[m["field"]], row) for m in matches], row["v"]) for row in rows]
    ranked = [(ranks, value) for ranks, value in ranked if None not in ranks]
    endless = [n for n, m in enumerate(matches) if m["op"] == "range" and "end_column" not in m]
    others = [n for n, m in enumerate(matches) if m["op"] != "exact" and n not in endless]
    ranked = [
        (ranks, value)
        for ranks, value in ranked
        if not any(
            all(rival[n] == ranks[n] for n in others)
            and [rival[n] for n in endless] < [ranks[n] for n in endless]
            for rival, _ in ranked
        )
    ]
    values = [value for _, value in ranked]
    if not values:
        return None, False
    if pick != "best":
        return values if pick == "all" else values[0], False
    best = min(ranks for ranks, _ in ranked)
    tied = [value for ranks, value in ranked if ranks == best]
    return tied[0], len(set(tied)) > 1
