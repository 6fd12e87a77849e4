"""The bytes inside a gzip or zip file, as a stream."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from zlib_ng import gzip_ng, zlib_ng

from lookupsite.errors import Refusal
from lookupsite.tabular.limits import Limits, damaged
from lookupsite.tabular.overlap import stream_ahead

_DAMAGE: tuple[Any, ...] = (
    NotImplementedError,
    EOFError,
    gzip_ng.BadGzipFile,
    zlib_ng.error,
    zlib.error,
    zipfile.BadZipFile,
)
_ENCRYPTED = 1


@contextmanager
def unpacked(file: BinaryIO, compression: str | None, limits: Limits) -> Iterator[BinaryIO]:
    try:
        if compression == "gzip":
            with stream_ahead(gzip_ng.open(file)) as stream:  # type: ignore[no-untyped-call]
                yield stream
        elif compression == "zip":
            with zipfile.ZipFile(file) as archive:
                member = _only_member(archive)
                limits.check_file(member.file_size)
                if member.header_offset < 0:
                    raise zipfile.BadZipFile("its start is missing")
                with stream_ahead(archive.open(member)) as stream:
                    yield stream
        else:
            yield file
    except _DAMAGE as error:
        raise damaged(f"{compression} archive", error) from None


def zip_members(file: BinaryIO) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged("zip archive or workbook", error) from None


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [info for info in archive.infolist() if not (info.is_dir() or _is_litter(info))]
    if len(members) != 1:
        raise Refusal(
            f"The zip archive holds {len(members)} files. Send an archive of one file.",
            "unreadable",
        )
    if members[0].flag_bits & _ENCRYPTED:
        raise Refusal("The zip archive has a password. Send it without one.", "unreadable")
    return members[0]


def _is_litter(member: zipfile.ZipInfo) -> bool:
    """Whether a desktop put it there unasked."""
    path = PurePosixPath(member.filename)
    return "__MACOSX" in path.parts or path.name in (".DS_Store", "Thumbs.db", "desktop.ini")
