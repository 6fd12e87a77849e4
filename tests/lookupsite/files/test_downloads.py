from datetime import timedelta

import pytest
from django.db.models import F

from lookupsite.files import store
from lookupsite.files.downloads import link_to, publish
from lookupsite.files.models import Download, StoredFile
from lookupsite.files.pieces import Piece, join
from lookupsite.files.tasks import expire_results, remove_unused_files
from lookupsite.jobs.worker import in_process


def published(name="bill.csv"):
    folder, pieces = store.folder("tests"), []
    for data in (b"a,b\n", b"1,2\n"):
        with store.create(key := store.new_key(folder)) as file:
            file.write(data)
        pieces.append(Piece(key, len(data)))
    return publish(name, join(pieces, folder))


def age(model, days):
    model.objects.update(created_at=F("created_at") - timedelta(days=days, minutes=1))


def test_a_download_is_its_pieces_under_its_name(site, scope, either_store):
    answer = site.request("GET", f"downloads/{published().id}/file/")
    assert (answer.body, answer.headers["Content-Length"]) == (b"a,b\n1,2\n", "8")
    assert answer.headers["Content-Disposition"] == 'attachment; filename="bill.csv"'


@pytest.mark.parametrize(
    ("headers", "status", "body", "part"),
    [
        ({"Range": "bytes=2-"}, 206, b"b\n1,2\n", "bytes 2-7/8"),
        ({"Range": "bytes=3-4"}, 206, b"\n1", "bytes 3-4/8"),
        ({"Range": "bytes=8-"}, 416, b"", "bytes */8"),
        ({"Range": "bytes=2-", "If-Range": '"another"'}, 200, b"a,b\n1,2\n", None),
    ],
)
def test_a_broken_download_carries_on(cast, scope, pages, headers, status, body, part):
    link, client = link_to(published()), pages(cast.viewer)
    answer = client.get(link, headers={"If-Range": client.get(link)["ETag"]} | headers)
    assert (answer.status_code, answer.getvalue()) == (status, body)
    assert (answer.get("Content-Range"), int(answer["Content-Length"])) == (part, len(body))


def test_a_mailed_link_needs_a_signed_in_member(cast, scope, pages):
    link = link_to(published())
    assert pages().get(link).url.startswith("/sign-in/?next=")
    assert pages(cast.outsider).get(link).status_code == 404
    assert pages(cast.viewer).get(link).getvalue() == b"a,b\n1,2\n"


def test_a_link_expires_before_its_file_is_removed(cast, scope, pages):
    download, client = published(), pages(cast.viewer)
    page_link = pages.url("files:download", download.id)
    age(Download, 7)
    with in_process():
        expire_results()
    assert (client.get(link_to(download)).status_code, client.get(page_link).status_code) == (
        410,
        200,
    )
    assert page_link in client.get(pages.url("files:downloads")).text
    age(Download, 23)
    with in_process():
        expire_results()
    assert "removed after 30 days" in client.get(page_link).text
    with pytest.raises(FileNotFoundError):
        store.read(download.pieces[0][0])


def test_old_uploads_go_unless_something_needs_them(site, scope, either_store):
    site.lookup("k,v\na,1\n")
    needed = StoredFile.objects.get()
    site.resumable(b"never used")
    site.post("uploads/", {"name": "abandoned", "size": 5})
    age(StoredFile, 1)
    fresh = StoredFile.objects.get(id=site.resumable(b"fresh"))
    with in_process():
        remove_unused_files()
    assert set(StoredFile.objects.all()) == {needed, fresh}
    assert set(store.backend().keys(store.folder("uploads"))) == {needed.key, fresh.key}
