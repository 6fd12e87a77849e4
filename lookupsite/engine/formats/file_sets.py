"""Finding the parts in what was given: several files, archives of tables, folders and manifests."""

import io
import re
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from lookupsite.engine.formats.archives import (
    MARK_BYTES,
    compression_of,
    inspect_packing,
    is_tar,
    listed,
    members_of,
    tables_among,
    unpacked,
)
from lookupsite.engine.formats.joining import naming_part
from lookupsite.engine.formats.manifests import (
    Manifest,
    RowCount,
    current_manifests,
    is_manifest_name,
    read_manifest,
)
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.registry import formats_to_try
from lookupsite.engine.formats.source import SeekableReader, Source
from lookupsite.engine.limits import Limits
from lookupsite.engine.names import counted, natural_order, quoted, shared_folder
from lookupsite.errors import Refusal

MOST_PARTS = 10_000
_PACKED_NAME = re.compile(
    r"(?i).*\.(zip|tgz|tar(\.\w+)?|(parquet|xls[xmb]?|ods)\.(gz|gzip|zstd?|bz2|xz))"
)
_COPIED_BYTES = 4 << 20


class PartFile(msgspec.Struct, frozen=True, array_like=True):
    name: str
    size: int
    given: int  # the file that it is, or that it came out of
    offset: int | None = None  # among the unpacked bytes, if it came out of an archive


class FileSet(msgspec.Struct, frozen=True):
    parts: list[PartFile]
    row_counts: list[RowCount] = []
    notices: list[str] = []

    def sources(self, given: Sequence[Source], scratch: Source | None) -> list[Source]:
        return [_source_of(part, given, scratch) for part in self.parts]


def find_parts(
    given: Sequence[Source],
    member: str | None,
    limits: Limits,
    scratch: BinaryIO,
    on_progress: Callable[[float], object] = float,
) -> FileSet:
    """The parts, in the order in which they are read.

    `scratch` gets archives of several, and packed files that cannot be read from start to end.
    """
    files: list[PartFile] = []
    modified: dict[str, float] = {}
    for number, source in enumerate(given):
        whole = PartFile(source.name, source.size, number)
        may_be_packed = len(given) == 1 or _PACKED_NAME.fullmatch(source.name)
        with naming_part(source.name * (len(given) > 1)):
            if not (may_be_packed and _is_packed(source)):
                files.append(whole)
                continue
            if not (wanted := _tables_in(source, member, limits, on_progress)):
                start = scratch.tell()
                _unpack(_binary_pieces(source, member, limits), scratch, limits, on_progress)
                size = scratch.tell() - start
                files.append(PartFile(source.name, size, number, start) if size else whole)
                continue
            folder = f"{source.name}/" * (len(given) > 1)
            members = []
            for each in members_of(source, limits):
                if each.name in wanted:
                    start, name = scratch.tell(), folder + each.name.removeprefix("./")
                    _unpack(each.pieces(_COPIED_BYTES), scratch, limits, on_progress)
                    members.append(PartFile(name, scratch.tell() - start, number, start))
                    modified[name] = each.modified
            files += sorted(members, key=lambda each: natural_order(each.name))
    scratch.flush()

    def read(file: PartFile) -> bytes:
        if file.offset is None:
            with given[file.given].open() as stream:
                return stream.read()
        scratch.seek(file.offset)
        return scratch.read(file.size)

    found = [read_manifest(file.name, file.size, lambda: read(file)) for file in files]  # noqa: B023
    scratch.seek(0, io.SEEK_END)
    chosen = FileSet(files)
    if manifests := current_manifests(filter(None, found), lambda path: modified.get(path, 0)):
        chosen = _listed_by(manifests, files, modified)
    check_part_count(len(chosen.parts))
    limits.check_file(sum(file.size for file in chosen.parts))
    return msgspec.structs.replace(chosen, parts=_with_short_names(chosen.parts))


@contextmanager
def opened_parts(
    given: Sequence[Source],
    member: str | None,
    limits: Limits,
    on_progress: Callable[[float], object] = float,
) -> Iterator[tuple[list[Source], FileSet]]:
    """For a process that reads all the parts by itself."""
    with tempfile.NamedTemporaryFile(prefix="unpacked-") as scratch:
        found = find_parts(given, member, limits, cast(BinaryIO, scratch), on_progress)
        yield found.sources(given, Source.at(Path(scratch.name))), found


@contextmanager
def opened_table(source: Source, member: str | None, limits: Limits) -> Iterator[Source]:
    """`opened_parts` for one table. The reader asks which is meant, if an archive has several."""
    with tempfile.NamedTemporaryFile(prefix="unpacked-") as scratch:
        if _is_packed(source):
            _unpack(_binary_pieces(source, member, limits), cast(BinaryIO, scratch), limits, float)
            scratch.flush()
        yield Source.at(Path(scratch.name), source.name) if scratch.tell() else source


def files_in_folder(
    folder: str,
    modified: Mapping[str, float],
    manifest_at: Callable[[str], Manifest | None],
) -> list[str]:
    """Of the paths in `modified`, those that a run of the folder needs.

    These are the current manifests and what they list, or with no manifest all the tables.
    """
    found = filter(None, map(manifest_at, filter(is_manifest_name, modified)))
    if manifests := current_manifests(found, modified.__getitem__):
        paths = [path for each in manifests for path in files_of_delivery(each, modified)]
    else:
        names = [path.removeprefix(folder) for path in modified]
        tables = tables_among([name for name in names if not is_hidden(name)], None)
        paths = [folder + name for name in sorted(tables, key=natural_order)]
    if not paths:
        raise Refusal(f"The folder {quoted(folder, 300)} has no file to read.", "empty")
    check_part_count(len(paths) - len(manifests))
    return paths


def files_of_delivery(manifest: Manifest, present: Mapping[str, object]) -> list[str]:
    """The manifest and its parts. One that is missing is refused only when they are read."""
    check_part_count(len(manifest.listed))
    parts = (manifest.locate(address, present) for address, _ in manifest.listed)
    return list(dict.fromkeys([manifest.path, *filter(None, parts)]))


def sources_at(path: Path) -> list[Source]:
    """The files that a path on disk stands for: itself, a folder's, or a manifest's."""

    def manifest_at(name: str) -> Manifest | None:
        return read_manifest(name, Path(name).stat().st_size, Path(name).read_bytes)

    def files_below(folder: str) -> dict[str, float]:
        return {str(p): p.stat().st_mtime for p in Path(folder).rglob("*") if p.is_file()}

    if path.is_dir():
        folder = f"{path.resolve()}/"
        paths = files_in_folder(folder, files_below(folder), manifest_at)
    elif manifest := manifest_at(str(path.parent.resolve() / path.name)):
        paths = files_of_delivery(manifest, files_below(manifest.data_folder))
    else:
        return [Source.at(path, str(path.parent.resolve() / path.name))]
    return [Source.at(Path(each), each) for each in paths]


def is_hidden(path: str) -> bool:
    """Such as `_SUCCESS`, or anything in `_temporary/`."""
    return any(name.startswith((".", "_")) for name in path.split("/"))


def check_part_count(count: int) -> None:
    if count > MOST_PARTS:
        problem = f"There are {count:,} parts, over the limit of {MOST_PARTS:,}."
        raise Refusal(f"{problem} Send fewer at a time.", "limit")


def _is_packed(source: Source) -> bool:
    with source.open() as file:
        mark = file.read(MARK_BYTES)
    if not (compression_of(mark) or is_tar(mark)):
        return False
    # A workbook is a zip too.
    return not any(each.reader.detect(source, mark) for each in formats_to_try(mark))


def _binary_pieces(source: Source, member: str | None, limits: Limits) -> Iterator[bytes]:
    """The Parquet file, workbook or compressed member inside. The reader unpacks text itself."""
    start, layout = b"", Layout(format="", names=[], given=["member"] if member else [])
    with suppress(Refusal):  # the reader meets the same fault, and knows what it means for a part
        layout = inspect_packing(source, layout, member, limits)
        with source.open() as file, unpacked(file, layout, limits) as stream:
            start = stream.read(MARK_BYTES)
    found = [each for each in formats_to_try(start) if start.startswith(each.reader.signatures)]
    is_zip = compression_of(start) == "zip" and ".zip" not in (layout.member or "").lower()
    is_compressed_member = layout.member and compression_of(start) not in (None, "zip")
    if not (found or is_zip or is_compressed_member):
        return
    size = 0
    with source.open() as file, unpacked(file, layout, limits) as stream:
        while piece := stream.read(_COPIED_BYTES):
            size += len(piece)
            if is_zip or any(each.has_sheets for each in found):
                limits.check_workbook(size)
            yield piece


def _tables_in(
    source: Source, member: str | None, limits: Limits, on_progress: Callable[[float], object]
) -> set[str]:
    """None, unless it is an archive of several."""
    sizes = {}
    for each in members_of(source, limits):
        on_progress(0)
        sizes[each.name] = each.size
    tables = tables_among(list(sizes), member)
    if len(tables) < 2:
        return set()
    limits.check_file(sum(sizes[name] for name in tables))
    check_part_count(sum(not is_manifest_name(name) for name in tables))
    return set(tables)


def _unpack(
    pieces: Iterable[bytes],
    scratch: BinaryIO,
    limits: Limits,
    on_progress: Callable[[float], object],
) -> None:
    for piece in pieces:
        limits.check_file(scratch.tell() + len(piece))
        scratch.write(piece)
        on_progress(0)


def _listed_by(
    manifests: Sequence[Manifest], files: Sequence[PartFile], in_archives: Container[str]
) -> FileSet:
    """A manifest speaks for its own archive, or if it is in none, for the other loose files."""

    def archive_of(file: PartFile) -> int | None:
        return file.given if file.name in in_archives else None

    by_path = {file.name: file for file in files}
    waiting: dict[int | None, list[Manifest]] = {}
    for manifest in manifests:
        waiting.setdefault(archive_of(by_path[manifest.path]), []).append(manifest)
    parts: list[PartFile] = []
    row_counts, spoken_for = [], set(waiting)
    for file in files:
        if archive_of(file) not in spoken_for:
            parts.append(file)
        for manifest in waiting.pop(archive_of(file), ()):
            row_counts += manifest.row_counts(len(parts))
            parts += [by_path[path] for path in manifest.parts(by_path)]
    if len(by_path) < len(files):
        problem = "Several files have the same name, so the manifest could mean any of them."
        raise Refusal(f"{problem} Send one delivery, or the whole export as a zip.", "manifest")
    if not parts:
        raise Refusal(f"The manifest {quoted(manifests[0].path, 200)} lists no parts.", "empty")
    read = {part.name for part in parts}
    left = [name for name in by_path if name not in read and not is_manifest_name(name)]
    notice = (
        f"Passed over {counted(len(left), 'file')} that no current manifest lists: {listed(left)}."
    )
    return FileSet(parts, row_counts, [notice] * bool(left))


def _with_short_names(files: Sequence[PartFile]) -> list[PartFile]:
    """Without the folders that all of them share."""
    shared = len(shared_folder([file.name for file in files]))
    return [msgspec.structs.replace(file, name=file.name[shared:]) for file in files]


def _source_of(part: PartFile, given: Sequence[Source], scratch: Source | None) -> Source:
    if (offset := part.offset) is None:
        return replace(given[part.given], name=part.name)
    assert scratch
    return Source(
        part.name, part.size, lambda: _Slice(scratch.open(), offset, part.size).buffered()
    )


class _Slice(SeekableReader):
    """Some of a file's bytes, as a file."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        super().__init__(size)
        self._file, self._start = file, start

    def fill(self, buffer: memoryview) -> int:
        self._file.seek(self._start + self.position)
        return int(self._file.readinto(buffer))  # type: ignore[attr-defined]

    def close(self) -> None:
        self._file.close()
        super().close()
