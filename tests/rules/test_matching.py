"""Each operator gives the same answer for an event and for a row of a file."""

import ipaddress

from tests.support.site import rule, table


def test_exact_ignores_outer_space_and_unicode_form_but_not_case(site):
    units = site.lookup("k,v\nMB,megabyte\nMb,megabit\nGröße,size\ncafé,coffee\n,nothing\n")
    site.gives(rule(units), {" MB ": "megabyte", "mb": None, "cafe\u0301": "coffee", "": None})
    folded = rule(units, ignore_case=True)
    site.gives(folded, {"Mb": "megabit", "mb": "megabyte", "GRÖSSE": "size"})


def test_a_key_compares_as_its_type(site):
    site.gives(rule(site.lookup("k,v\n40,AT\n")), {"40": "AT", "040": None})
    numbers = site.lookup("k,v\n40,AT\n", types={"k": "number"})
    site.gives(rule(numbers), {"040": "AT", "40.0": "AT", "forty": None})


def test_substrings_are_found_in_both_directions(site):
    places = site.lookup("k,v\nGuinea,gn\nNew Guinea,pg\nx(y,bracket\n3.5,dot\n")
    inside = {"Papua New Guinea": "pg", "Guinea-Bissau": "gn", "ax(yb": "bracket", "3x5": None}
    site.gives(rule(places, "key_in_input"), inside)
    around = {"uine": "gn", "New": "pg", "Guineas": None, "": None}
    site.gives(rule(places, "key_contains_input"), around)


def test_the_longest_prefix_wins(site):
    codes = site.lookup("k,v\n7,Russia\n77,Kazakhstan\n")
    site.gives(rule(codes, "prefix"), {"77012": "Kazakhstan", "7495": "Russia", "47": None})


def test_one_of_splits_the_cell_and_trims_its_values(site):
    codes = site.lookup("k,v\nDE | DEU,de\nFR;FRA,fr\n")
    site.gives(rule(codes, "one_of"), {"DEU": "de", "DE": "de", "D": None, "FR": None})
    site.gives(rule(codes, "one_of", separator=";"), {"FRA": "fr", "DE": None})


def test_the_most_literal_wildcard_wins_unless_the_first_is_picked(site):
    hosts = site.lookup("k,v\n*,any\n*.shop.test,shop\n*.eu.shop.test,eu\nweb-??,pair\n[a]*,set\n")
    expected = {"a.eu.shop.test": "eu", "a.shop.test": "shop", "axshop.test": "any", "": "any"}
    site.gives(
        rule(hosts, "wildcard"), expected | {"web-01": "pair", "web-1": "any", "[a]b": "set"}
    )
    site.gives(rule(hosts, "wildcard") | {"pick": "first"}, {"a.eu.shop.test": "any"})


def test_a_regex_is_found_anywhere_and_never_backtracks(site):
    patterns = site.lookup("k,v\n^db-\\d+$,database\n^(x+)+$,slow\ntest,test\n")
    expected = {"db-7": "database", "a-test-box": "test", "x" * 80 + "!": None}
    site.gives(rule(patterns, "regex"), expected)


def test_the_narrowest_network_wins(site):
    networks = site.lookup("k,v\n10.0.0.0/8,all\n10.4.0.0/16,lab\n10.4.0.9,host\nfd00::/16,six\n")
    hits = {"10.4.2.3": "lab", "10.9.0.1": "all", "10.4.0.9": "host", "::ffff:10.4.0.1": "lab"}
    site.gives(rule(networks, "cidr"), hits | {"FD00::1": "six", "-": None, "10.4.0.256": None})


def test_ranges_hold_their_bounds_and_an_empty_one_is_open(site):
    bands = site.lookup("k,to,v\n0,4,small\n5,49.5,medium\n20,30,usual\n500,,huge\n")
    expected = {
        "4": "small",
        "4.5": None,
        "25": "usual",
        "49.5": "medium",
        "1e6": "huge",
        "?": None,
    }
    site.gives(rule(bands, "range", end_column="to"), expected)
    site.gives(rule(bands, "range"), {"4.5": "small", "499": "usual", "-1": None})


def test_address_ranges_hold_at_both_ends(site):
    for origin in (ipaddress.ip_address("10.0.0.0"), ipaddress.ip_address("2001:db8::")):
        ranges = [(origin + 300 * n, origin + 300 * n + 200, f"c{n}") for n in range(50)]
        expected = {str(address): name for *ends, name in ranges for address in ends}
        expected |= {str(end + 1): None for _, end, _ in ranges}
        lookup = site.lookup(table([("k", "to", "v"), *ranges]))
        site.gives(rule(lookup, "range", end_column="to"), expected)


def test_operators_mix_in_one_rule_and_an_end_date_includes_its_day(site):
    rows = "k,from,to,v\nshop,2026-01-01,2026-06-30,Ada\nshop,2026-07-01,,Bo\n*,,,Platform\n"
    owner = rule(site.lookup(rows, ["k", "from"]), "wildcard")
    owner["match"].append({"field": "day", "column": "from", "end_column": "to", "op": "range"})
    expected = {
        ("shop", "2026-06-30T23:59:00"): "Ada",
        ("shop", "2026-07-01"): "Bo",
        ("shop", "2025-12-31"): "Platform",
        ("mail", "2026-07-01"): "Platform",
    }
    site.gives(owner, expected, ("in", "day"))


def test_two_fields_do_not_run_together(site):
    pair = rule(site.lookup("k,j,v\nxy,z,first\nx,yz,second\n", ["k", "j"]))
    pair["match"].append({"field": "other", "column": "j"})
    site.gives(
        pair, {("xy", "z"): "first", ("x", "yz"): "second", ("xyz", ""): None}, ("in", "other")
    )


def test_pick_all_gives_a_list_and_a_tie_is_counted(site):
    lookup = site.lookup("k,v\na,x\nb,z\na,y\n", duplicates="keep")
    everything = site.pipeline(rule(lookup) | {"pick": "all"})
    assert site.enrich(everything, {"in": "a"})["out"] == ["x", "y"]
    assert site.run(everything, "in,n\na,1\n")["content"] == b"in,n,out\na,1,x; y\n"
    counts = site.run(site.pipeline(rule(lookup)), "in,n\na,1\n")["rules"][0]
    assert (counts["matched"], counts["ambiguous"]) == (1, 1)
