import re

from tests.support.site import refused, rule


def button(message, label):
    return re.search(rf'href="([^"]+)"[^>]*>{label}<', message.alternatives[0].content)[1]


def test_the_starter_and_those_to_notify_get_a_button_that_gives_the_file(
    site, cast, pages, mailoutbox
):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")), notify=[cast.viewer.email])
    run = site.run(pipeline, "in\na\nz\n", filename="May.csv.txt")
    assert {m.to[0] for m in mailoutbox} == {cast.editor.email, cast.viewer.email}
    assert "50% matched" in mailoutbox[0].body
    address = button(mailoutbox[0], "Download file")
    assert pages(cast.viewer).get(address).getvalue() == run["content"]
    assert pages(cast.outsider).get(address).status_code == 404


def test_rejects_are_told_in_the_subject_and_the_text(site, mailoutbox):
    site.run(site.pipeline(rule(site.lookup("k,v\na,b\n"))), "in,n\na,1\na,1\na,1,2\n")
    assert mailoutbox[0].subject == "file.csv is enriched, with 1 row rejected"
    assert "1 row could not be read and is not in the result." in mailoutbox[0].body


def test_a_failure_is_mailed_with_its_reason_and_no_file(site, mailoutbox):
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")))
    refused(lambda: site.run(pipeline, "<b>inn</b>\na\n", filename="<i>.csv"))
    [message] = mailoutbox
    assert "has no field “in”" in message.body
    assert "/runs/" in button(message, "Open the run")
    assert not re.search("Download file|<b>|<i>", message.alternatives[0].content)


def test_the_mail_and_the_list_give_the_share_that_a_fallback_rule_brings_about(
    site, cast, pages, mailoutbox
):
    fallback = rule(site.lookup("k,v\nlate,y\n")) | {"name": "fallback"}
    pipeline = site.pipeline(rule(site.lookup("k,v\na,b\n")), fallback, weight="cost")
    site.run(pipeline, "in,cost\na,60\nlate,30\nlost,10\n")
    assert "90% mapped, by cost" in mailoutbox[0].body
    listed = pages(cast.viewer).get(pages.url("ingestion:list")).text
    assert re.search(">90%<.*>out, by cost<", listed)
