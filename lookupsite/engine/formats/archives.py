"""The bytes inside a compressed file or an archive, as a stream."""

import bz2
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import PurePosixPath
from typing import Any, BinaryIO

import pyarrow as pa
from msgspec.structs import replace
from zlib_ng import gzip_ng, zlib_ng

from lookupsite.engine.formats.notes import OTHER_FILES, add_note
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.source import Source
from lookupsite.engine.limits import Limits, refusing_damage
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

MARK_BYTES = 512
MOST_MEMBERS = 100_000
_MARKS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zip": re.compile(rb"PK(\x03\x04|\x05\x06)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "bzip2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
}
_OPENERS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip_ng.open,
    "zstd": lambda file: pa.CompressedInputStream(pa.PythonFile(file, "r"), "zstd"),
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_TAR_MARKS, _TAR_MARK_AT = (b"ustar\x0000", b"ustar  \x00"), 257
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    NotImplementedError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zlib_ng.error,
)
_DIRECTORY_DAMAGE = (*_DAMAGE, ValueError, OverflowError, RuntimeError)
_ENCRYPTED = 1
_LISTED_BYTES = 64 << 20  # a compressed tar can only be listed by unpacking it
_LITTER = re.compile(r"(?i)(^|/)(\.[^/.]|__MACOSX/|(_SUCCESS|Thumbs\.db|desktop\.ini)$)")
_NOTE = re.compile(
    r"(?i)(.*[-_. ])?(read_?me|licen[cs]e|copying|copyright|notice|notes?|changelog|changes|authors"
    r"|about|credits|attribution|disclaimer|terms|eula|version|(md5|sha\d+)sums?)"
    r"([-_. ][^.]*(\.\d[^.]*)*)?(\.txt)?"
    r"|.*\.(md|rst|pdf|html?|rtf|docx?|png|jpe?g|gif|svg|md5|sha\d+|sig|asc|url)"
)
_TABLE_ENDING = re.compile(r"(?i).*\.(csv|tsv|json|jsonl|ndjson|log|xlsx|parquet|gz|zst)")
_NAMES_LISTED = 8


def compression_of(mark: bytes) -> str | None:
    return next((name for name, pattern in _MARKS.items() if pattern.match(mark)), None)


def is_tar(mark: bytes) -> bool:
    return mark[_TAR_MARK_AT:][:8] in _TAR_MARKS


def inspect_packing(source: Source, layout: Layout, wanted: str | None, limits: Limits) -> Layout:
    """`layout` with the file's compression and, if it is an archive, the member to read."""
    with source.open() as file:
        layout = replace(layout, compression=compression_of(file.read(MARK_BYTES)))
        if layout.compression == "zip":
            names = [member.filename for member in zip_members(file) if not member.is_dir()]
            return _with_member(layout, names, wanted)
    with source.open() as file, unpacked(file, layout, limits) as stream:
        if not is_tar(stream.read(MARK_BYTES)):
            return layout
    names = []
    with source.open() as file, unpacked(file, layout, limits) as stream:
        for member in _tar_members(tarfile.open(fileobj=stream, mode="r|"), limits):  # noqa: SIM115
            names.append(member.name)
            if member.offset_data + member.size > _LISTED_BYTES and tables_among(
                names[-1:], wanted
            ):
                break  # the rest is checked when the member has been read
    return _with_member(replace(layout, archive="tar"), names, wanted)


@contextmanager
def unpacked(file: BinaryIO, layout: Layout, limits: Limits) -> Iterator[Any]:
    """Gives what has `read(size)`."""
    if not (layout.compression or layout.archive):
        yield file
        return
    kind = "archive" if layout.archive or layout.compression == "zip" else "file"
    with refusing_damage(f"{layout.archive or layout.compression} {kind}", _DAMAGE):
        if layout.compression == "zip":
            yield _zip_member(file, layout.member, limits)
        else:
            stream = _OPENERS[layout.compression](file) if layout.compression else file
            yield _TarMember(stream, layout, limits) if layout.archive else stream


@dataclass(frozen=True)
class ArchiveMember:
    name: str
    size: int
    modified: float
    open: Callable[[], Any]

    def pieces(self, size: int) -> Iterator[bytes]:
        with refusing_damage("archive", _DIRECTORY_DAMAGE), self.open() as content:
            while piece := content.read(size):
                yield piece


def members_of(source: Source, limits: Limits) -> Iterator[ArchiveMember]:
    """None, if it is no archive. Each can be read only until the next is asked for."""
    with source.open() as file:
        layout = Layout(format="", names=[], compression=compression_of(file.read(MARK_BYTES)))
        if layout.compression == "zip":
            entries = zip_members(file)
            archive = zipfile.ZipFile(file)
            for entry in (entry for entry in entries if not entry.is_dir()):
                moment = float("".join(f"{number:02}" for number in entry.date_time))
                yield ArchiveMember(
                    entry.filename, entry.file_size, moment, partial(_open, archive, entry)
                )
            return
    with source.open() as file, unpacked(file, layout, limits) as stream:
        if not is_tar(stream.read(MARK_BYTES)):
            return
    damage = refusing_damage("tar archive", _DAMAGE)
    with source.open() as file, unpacked(file, layout, limits) as stream, damage:
        tar = tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16)  # noqa: SIM115
        for each in _tar_members(tar, limits):
            yield ArchiveMember(each.name, each.size, each.mtime, partial(tar.extractfile, each))
        while stream.read(1 << 16):  # the checksum comes last
            pass


def zip_members(file: BinaryIO) -> list[zipfile.ZipInfo]:
    with (
        refusing_damage("zip archive or workbook", _DIRECTORY_DAMAGE),
        zipfile.ZipFile(file) as zip,
    ):
        _check_count(len(zip.infolist()))
        return zip.infolist()


def _zip_member(file: BinaryIO, name: str | None, limits: Limits) -> Any:
    with refusing_damage("zip archive", _DIRECTORY_DAMAGE):
        archive = zipfile.ZipFile(file)
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        member = archive.getinfo(name or _choose(names, None))
        limits.check_file(member.file_size)
        return _open(archive, member)


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    if member.flag_bits & _ENCRYPTED:
        raise Refusal("The zip archive has a password. Send it without one.", "unreadable")
    if member.header_offset < 0:
        raise zipfile.BadZipFile("its start is missing")
    return archive.open(member)


class _TarMember:
    """At its end the rest of the archive is read too: it may be damaged, or hold more tables."""

    def __init__(self, stream: Any, layout: Layout, limits: Limits) -> None:
        archive = tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16)  # noqa: SIM115
        self._stream, self._layout, self._rest = stream, layout, _tar_members(archive, limits)
        member = next((each for each in self._rest if each.name == layout.member), None)
        if member is None or (content := archive.extractfile(member)) is None:
            raise tarfile.ReadError("a file is missing")
        self._content = content

    def read(self, size: int) -> bytes:
        if not (data := self._content.read(size)):
            names = [self._layout.member or "", *(member.name for member in self._rest)]
            if "member" not in self._layout.given:
                _choose(names, None)
            while self._stream.read(1 << 16):  # the checksum comes last
                pass
        return data


def _tar_members(archive: tarfile.TarFile, limits: Limits) -> Iterator[tarfile.TarInfo]:
    for count, member in enumerate(archive, 1):
        _check_count(count)
        limits.check_file(member.offset_data + member.size)
        if member.isfile():
            member.name = member.name.encode(errors="replace").decode()  # it can be any bytes
            yield member


def _check_count(members: int) -> None:
    if members > MOST_MEMBERS:
        raise Refusal(f"The archive is over the limit of {MOST_MEMBERS:,} files.", "limit")


def _with_member(layout: Layout, names: Sequence[str], wanted: str | None) -> Layout:
    member, notes = _choose(names, wanted), dict(layout.notes)
    others = [name for name in names if name != member and not _LITTER.search(name)]
    add_note(notes, OTHER_FILES, len(others), text=listed(others))
    return replace(layout, member=member, notes=notes)


def _choose(names: Sequence[str], wanted: str | None) -> str:
    visible = [name for name in names if not _LITTER.search(name)]
    found = tables_among(names, wanted) or ([] if wanted else visible)
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"The archive holds {len(found)} files that could be meant: {listed(found)}."
    elif wanted:
        problem = f"The archive has no file {quoted(wanted)}. It has {listed(visible)}."
    else:
        raise Refusal("The archive is empty.", "empty")
    raise Refusal(f"{problem} Set member to the one to read.", "member", members=visible[:200])


def tables_among(names: Sequence[str], wanted: str | None) -> list[str]:
    def is_meant(path: str) -> bool:
        name = PurePosixPath(path).name
        if wanted is None:
            return bool(_TABLE_ENDING.fullmatch(name) or not _NOTE.fullmatch(name))
        return any(fnmatchcase(each.casefold(), wanted.casefold()) for each in (path, name))

    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if not _LITTER.search(name) and is_meant(name)]


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:_NAMES_LISTED])) + " and more" * (
        len(names) > _NAMES_LISTED
    )
