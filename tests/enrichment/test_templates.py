from enrichment.models import Lookup
from lookupsite.files.uploads import receive_bytes
from tests.support.site import refused

TWO = (
    "Lookup Type,Lookup Key,Lookup Value,Unit\nTowers,VM,10,IT\nOwners,VM,,Ops\ntowers,Disk,20,IT\n"
)


def upload(site, text, **fields):
    """Each lookup's rows, by its name."""
    made = site.upload("lookups/template/", text, **fields)["lookups"]
    for lookup in made:
        site.wait(f"lookups/{lookup['id']}/versions/{lookup['latest_version']}/")
    return {
        lookup["name"]: [
            ",".join(row.values()) for row in site.rows(lookup, lookup["latest_version"])
        ]
        for lookup in made
    }


def test_the_empty_template_has_the_three_headers(site):
    assert site.send("GET", "lookups/template/") == b"Lookup Type,Lookup Key,Lookup Value\r\n"


def test_one_file_makes_a_lookup_of_text_for_each_type(site):
    assert upload(site, TWO) == {"Towers": ["VM,10,IT", "Disk,20,IT"], "Owners": ["VM,,Ops"]}
    [towers] = site.get("lookups/", name="towers")["results"]
    columns = site.get(f"lookups/{towers['id']}/versions/1/")["columns"]
    assert (towers["key"], {column["type"] for column in columns}) == (["Lookup Key"], {"text"})


def test_other_headers_are_mapped_and_merged_or_replaced(site):
    upload(site, TWO)
    text = "Unit,Service,Tower\nIT,CDN,30\n"
    fields = {
        "default_type": "TOWERS",
        "mapping": {"Lookup Key": "Service", "Lookup Value": "Tower"},
    }
    assert upload(site, text, **fields) == {"Towers": ["VM,10,IT", "Disk,20,IT", "CDN,30,IT"]}
    assert upload(site, text, mode="replace", **fields) == {"Towers": ["CDN,30,IT"]}


def test_custom_columns_join_the_key_or_are_left_out(site):
    text = "lookup_type,lookup_key,Unit,Note\nTowers,VM,IT,x\nTowers,VM,Ops,y\n"
    refused(lambda: upload(site, text), "lines 2, 3")
    assert upload(site, text, key="Unit", custom="Unit") == {"Towers": ["VM,IT", "VM,Ops"]}


def test_rows_that_lack_a_type_or_a_key_are_refused_by_line(site):
    text = f"{TWO},VM,1,\nTowers, ,1,\nTowers,,2,\n"
    refused(
        lambda: upload(site, text), "Line 5 has no Lookup Type", "Lines 6, 7 have no Lookup Key"
    )
    assert site.get("lookups/")["results"] == []


def test_a_file_that_cannot_be_mapped_is_refused_whole(site, settings):
    refused(lambda: upload(site, "Service,Tower\na,b\n"), "Lookup Key", "mapping")
    refused(lambda: upload(site, "Lookup Key\na\n"), "default_type")
    site.lookup("k,v\na,b\n", name="Owners")
    refused(lambda: upload(site, TWO), "Owners", "“k”", status=(400,))
    settings.MAX_TEMPLATE_TYPES = 1
    refused(lambda: upload(site, TWO), "limit")
    assert len(site.get("lookups/")["results"]) == 1


def test_a_title_that_looks_like_a_header_is_passed_over(site):
    assert upload(site, f"Our maps, May\n{TWO}") == upload(site, TWO)


def test_the_page_offers_an_update_when_the_file_lacks_a_column(site, pages, cast, scope):
    upload(site, TWO)
    file = receive_bytes("a.csv", b"Lookup Type,Lookup Key,Lookup Value\nTowers,VM,11\n").id
    editor, url = pages(cast.editor), pages.url("enrichment:template")
    text = editor.post(url, {"upload": file}, headers={"HX-Request": "true"}).text
    assert ("choose Update" in text, 'name="mode" value="update"' in text) == (True, True)
    Lookup.objects.update(review=True)
    chosen = {"upload": file, "mode": "update", "type_column": "Lookup Type"}
    chosen |= {"key_column": "Lookup Key", "value_column": "Lookup Value"}
    assert "1 held, not yet in use" in editor.post(url, chosen, follow=True).text
