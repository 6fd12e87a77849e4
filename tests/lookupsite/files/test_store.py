import os
import random
import time

import pytest

from lookupsite.errors import Outage
from lookupsite.files import store
from lookupsite.files.backends.s3_objects import SMALLEST_PART, plan_parts
from lookupsite.files.pieces import Piece, join, pieces_source
from tests.support.site import rule

MB = 1 << 20


def stored(data, folder="tests"):
    with store.create(key := store.new_key(store.folder(folder))) as file:
        file.write(data)
    return Piece(key, len(data))


@pytest.fixture
def on_s3(scope, s3, settings):
    s3.keep_site_files(settings)
    return s3


def test_a_file_appears_whole_or_not_at_all(scope, either_store):
    def fail_halfway():
        with store.create(key) as file:
            file.write(b"half")
            raise KeyError

    key = store.new_key(store.folder("tests"))
    with pytest.raises(KeyError):
        fail_halfway()
    with pytest.raises(FileNotFoundError):
        store.read(key)


def test_pieces_read_as_one_file_from_any_position(scope, either_store):
    chance = random.Random(1)
    parts = [chance.randbytes(size) for size in (0, 5, 70_000, 0, 1, 200_000, 0)]
    whole, source = b"".join(parts), pieces_source([stored(part) for part in parts], "x")
    with source.open() as file:
        assert file.read() == whole
        for _ in range(10):
            start, size = chance.randrange(len(whole)), chance.choice([1, 100_000])
            assert (file.seek(start), file.read(size)) == (start, whole[start : start + size])


def test_deleting_a_folder_spares_what_is_kept_and_its_neighbours(scope, either_store):
    gone, kept, neighbour = stored(b"a", "run"), stored(b"b", "run"), stored(b"c", "run2")
    store.delete_folder(store.folder("run"), keep=[kept.key])
    assert store.read(kept.key) + store.read(neighbour.key) == b"bc"
    with pytest.raises(FileNotFoundError):
        store.local_path(gone.key)


def test_any_pieces_are_planned_into_parts_that_s3_takes():
    chance = random.Random(2)
    for count in (1, 2, 5, 40, 40, 40, 20_000):
        sizes = [
            chance.choice([0, 1, MB, 5 * MB, 7 * MB, 64 * MB, 6000 * MB]) for _ in range(count)
        ]
        parts = list(plan_parts([Piece(str(n), size) for n, size in enumerate(sizes)]))
        lengths = [sum(span.size for span in part) for part in parts]
        assert len(parts) <= 10_000
        assert all(SMALLEST_PART <= length <= 5 << 30 for length in lengths[:-1])
        covered = [0] * count
        for key, start, size in (span for part in parts for span in part):
            assert start == covered[int(key)]
            covered[int(key)] += size
        assert covered == sizes


def test_joining_on_s3_fetches_only_what_is_too_small_to_copy(on_s3):
    parts = [os.urandom(size) for size in (6 * MB, 10, 11 * MB, 3)]
    [joined] = join([stored(part) for part in parts], store.folder("tests"))
    assert sum(on_s3.sent.values()) < 6 * MB
    assert store.read(joined.key) == b"".join(parts)


def test_a_range_of_an_object_is_all_that_is_fetched(on_s3):
    piece = stored(bytes(4 * MB))
    with store.source(piece.key).open() as file:
        file.seek(MB)
        assert file.readinto(bytearray(MB)) == MB
    assert sum(on_s3.sent.values()) == MB


def test_the_cache_fetches_once_and_drops_the_least_recently_used(on_s3, settings, tmp_path):
    settings.CACHE_DIR, settings.CACHE_BYTES = tmp_path, 250
    first, second, third = (stored(bytes(100)).key for _ in range(3))
    paths = [store.local_path(key) for key in (first, second, first)]
    assert sum(on_s3.sent.values()) == 200
    os.utime(paths[0], (0, time.time() - 100))
    os.utime(paths[1], (0, time.time() - 200))
    store.local_path(third)
    assert [path.exists() for path in paths[:2]] == [True, False]


def test_a_failing_s3_is_an_outage(on_s3, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    on_s3.intercept = lambda _: 503
    with pytest.raises(Outage):
        stored(b"a")


def test_a_large_table_is_fetched_whole_in_ranges(on_s3):
    data = os.urandom(17 * MB)
    assert store.local_path(stored(data).key).read_bytes() == data


def test_a_result_is_on_the_disk_before_its_run_is_done(site, monkeypatch, settings):
    synced, sync = set(), os.fsync
    pipeline = site.pipeline(rule(site.lookup("k,v\na,1\n")))
    before = set(settings.FILES_DIR.rglob("*"))
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino) or sync(file))
    assert site.run(pipeline, "in,n\na,b\n")["content"] == b"in,n,out\na,b,1\n"
    new = set(settings.FILES_DIR.rglob("*")) - before
    assert len(new) > 2
    assert {each.stat().st_ino for path in new for each in (path, path.parent)} <= synced
