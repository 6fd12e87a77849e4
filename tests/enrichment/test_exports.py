import codecs

from tests.support.site import records, refused


def test_an_export_is_the_table_and_its_link_is_mailed(site, cast, mailoutbox):
    text = 'k,v\n01,"a, ""b""\nc"\nNA,Zürich\n'
    assert site.export(site.lookup(text), notify=[cast.viewer.email.upper()]) == text.encode()
    assert {mail.to[0] for mail in mailoutbox} == {cast.editor.email, cast.viewer.email}
    assert f"/t/{cast.tenant.slug}/" in mailoutbox[0].body


def test_mail_goes_only_to_members_and_only_if_wanted(site, cast, mailoutbox):
    lookup = site.lookup("k\na\n")
    refused(lambda: site.export(lookup, notify=[cast.outsider.email]), "not a member")
    assert site.as_user(cast.viewer).export(lookup, notify=False) == b"k\na\n"
    assert mailoutbox == []


def test_formulas_stay_text_and_come_back_on_import(site):
    lookup = site.lookup("k,=v\na,=1+1\nb,-5\nc,@SUM(A1)\n")
    exported = site.export(lookup)
    assert [row["'=v"] for row in records(exported)] == ["'=1+1", "-5", "'@SUM(A1)"]
    assert site.rows(site.lookup(exported)) == site.rows(lookup)
    assert records(site.export(lookup, raw=True))[0] == {"k": "a", "=v": "=1+1"}


def test_a_table_that_came_from_excel_goes_back_with_a_bom(site):
    lookup = site.lookup("k;v\nZürich;Café crème\n".encode("cp1252"))
    assert site.export(lookup) == codecs.BOM_UTF8 + "k,v\nZürich,Café crème\n".encode()


def test_there_is_no_file_until_the_export_is_done(site, cast):
    lookup = site.lookup("k\na\n")
    with site.jobs_held():
        export = site.post("exports/", {"lookup": lookup["id"]})
        refused(lambda: site.send("GET", f"exports/{export['id']}/file/"), "queued", status=(409,))
    refused(lambda: site.export(lookup, version=2), "no version 2")
    refused(lambda: site.as_user(cast.outsider).export(lookup), status=(404,))
