import bz2
import gzip
import lzma
import random
from unittest import mock

import pyarrow as pa
import pytest

from lookupsite.engine.formats import archives
from lookupsite.engine.formats.file_sets import opened_parts
from lookupsite.engine.limits import Limits
from lookupsite.errors import Refusal
from tests.support.engine import (
    LIMITS,
    MARK,
    plan_of,
    read,
    run,
    run_parts,
    source_of,
    tarred,
    zipped,
)

TEXT = b"k,v\n" + b"".join(b"a,%d\n" % n for n in range(2000))
NOTES = {"x/README.txt": "Hello.", "LICENSE": "Free.", "x/._data.csv": "?", "guide.pdf": "%PDF-"}


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


PACKED = {
    "gzip": gzip.compress(TEXT),
    "zstd": zstd(TEXT[:99]) + zstd(TEXT[99:]),
    "bzip2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "zip": zipped(NOTES | {"x/data.csv": TEXT}),
    "tar.zst": zstd(tarred({"./data.txt": TEXT} | NOTES)),
    **{f"tar.{each}": tarred(NOTES | {"licenses.csv": TEXT}, each) for each in ("gz", "bz2", "xz")},
}


@pytest.mark.parametrize(
    "content", [*PACKED.values(), tarred({"notes.txt": TEXT})], ids=[*PACKED, "tar"]
)
def test_a_packed_file_reads_as_the_plain_one(content):
    assert read(content) == read(TEXT)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_one_of_several_tables_is_chosen_by_member(pack):
    content = pack({"geo/City-Blocks-IPv4.csv": "a\n1\n", "geo/City-Locations.csv": "b\n2\n"})
    assert read(content, member="*blocks*.csv") == [["a"], ["1"]]
    assert read(content, member="City-Locations.csv") == [["b"], ["2"]]
    for member, said in (("*.csv", "2 files"), ("other", "has no file “other”")):
        with pytest.raises(Refusal, match=f"{said}.*City-Locations.csv.*Set member"):
            read(content, member=member)


def test_a_second_table_far_into_a_tar_is_not_passed_over():
    with mock.patch.object(archives, "_LISTED_BYTES", 10), pytest.raises(Refusal, match="2 files"):
        read(tarred({"a.csv": TEXT, "b.csv": TEXT}, "gz"))


def test_files_that_were_passed_over_are_named():
    [notice] = run(plan_of(MARK), PACKED["zip"]).summary.notices
    assert notice.startswith("3 other files in the archive were passed over: “x/README.txt”")


@pytest.mark.parametrize("packing", PACKED)
def test_a_damaged_archive_is_refused_or_reads_whole(packing):
    chance, whole = random.Random(1), PACKED[packing]
    with pytest.raises(Refusal, match="damaged"):
        read(whole[: len(whole) // 2])
    for _ in range(0 if "zst" in packing else 60):  # Arrow writes zstd with no checksum
        content = bytearray(whole)
        content[chance.randrange(12, len(content))] ^= 1 << chance.randrange(8)
        try:
            assert read(bytes(content)) == read(TEXT)
        except Refusal:
            continue


@pytest.mark.parametrize("notes", [["LICENSE-2.0.txt"], ["terms.txt", "about.txt"]])
def test_licences_and_the_like_are_no_tables(notes):
    assert read(zipped(dict.fromkeys(notes, "Hello.") | {"data.csv": TEXT})) == read(TEXT)


def opened(*given, member=None, limits=LIMITS):
    with opened_parts(given, member, limits) as (sources, _):
        return run_parts(plan_of(MARK), sources, format="csv").content


BINARY = {each: run(plan_of(), "k,v\na,1\n", format=each).content for each in ("parquet", "xlsx")}
PACKERS = {
    "gz": gzip.compress,
    "zst": zstd,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda data: zipped(NOTES | {"x/table": data}),
    "tar": lambda data: tarred({"table": data}),
    "tgz": lambda data: tarred(NOTES | {"table": data}, "gz"),
}


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("kind", BINARY)
def test_a_parquet_file_or_a_workbook_may_be_packed(kind, packing):
    content = PACKERS[packing](BINARY[kind])
    assert opened(source_of(content)) == b"k,v,mark\na,1,x\n"
    parts = (source_of(content, f"{n}.{kind}.{packing}") for n in range(2))
    assert opened(*parts) == b"k,v,mark\na,1,x\na,1,x\n"
    with pytest.raises(Refusal, match="damaged"):
        opened(source_of(content[: 600 if packing == "tar" else len(content) // 2]))


def test_member_chooses_a_parquet_file():
    content = tarred({"a.parquet": BINARY["parquet"], "b.csv": TEXT}, "gz")
    assert opened(source_of(content), member="a.*") == b"k,v,mark\na,1,x\n"


@pytest.mark.parametrize(("kind", "limit"), [("parquet", "file_bytes"), ("xlsx", "workbook_bytes")])
def test_unpacking_such_a_file_stops_at_its_limit(kind, limit):
    source = source_of(gzip.compress(BINARY[kind] + bytes(50_000)))
    with pytest.raises(Refusal, match="size limit of 20 KB"):
        opened(source, limits=Limits(**{limit: 20 << 10}))


@pytest.mark.parametrize("archive", ["zip", "tar", "tgz"])
@pytest.mark.parametrize("packing", ["gzip", "zstd"])
def test_the_only_table_of_an_archive_may_be_compressed(archive, packing):
    assert opened(source_of(PACKERS[archive](PACKED[packing]))) == opened(source_of(TEXT))


def test_a_zstd_window_that_is_too_large_is_not_just_called_damage():
    frame = b"\x28\xb5\x2f\xfd\x00\xa8" + b"\x21\x00\x00k\na\n"  # a 2 GB window, one raw block
    with pytest.raises(Refusal, match="feature that cannot be read"):
        read(frame)
