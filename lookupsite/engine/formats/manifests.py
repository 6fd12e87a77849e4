"""The manifests of cloud exports: AWS's Cost and Usage Reports and Data Exports, and Azure's.

A manifest lists the parts of one delivery of one period. Exports get copied to other buckets and
to disks, so its parts are looked for from where it lies, and never at the address that it gives.
"""

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec

from lookupsite.engine.limits import format_size
from lookupsite.engine.names import counted, natural_order, quoted
from lookupsite.errors import Refusal

LARGEST_MANIFEST = 16 << 20
_NAME = re.compile(r"(?i)(.*[-_. ])?manifest\.json")
_PERIOD = re.compile(r"(?i)\d{8}-\d{8}|billing_period=\d{4}-\d\d")
_PART = re.compile(r"(?i)(.*-\d{1,5}|part_\d+_\d+|\d{6})(\.(csv|snappy|gz|zip|parquet))+")
_MOMENT = re.compile(r"(?<=/)\d{12}(?=/)")  # in the folders of Azure's older exports

_Rows = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)] | None


class _Blob(msgspec.Struct, rename="camel"):
    blob_name: str
    data_row_count: _Rows = None


class _Details(msgspec.Struct, rename="camel"):
    row_count: _Rows = None
    submitted_time: str | None = None


class _Content(msgspec.Struct, rename="camel"):
    report_keys: list[str] | None = None
    data_files: list[str] | None = None
    blobs: list[_Blob] | None = None
    data_row_count: _Rows = None
    additional_info: _Details | None = None
    run_info: _Details | None = None


class RowCount(msgspec.Struct, frozen=True, array_like=True):
    """How many rows a manifest says that the parts from `first` to before `stop` hold."""

    manifest: str
    first: int
    stop: int
    rows: int

    def check(self, names: Sequence[str], rows: Mapping[int, int]) -> None:
        found = sum(rows.get(number, 0) for number in range(self.first, self.stop))
        if found != self.rows:
            is_one = self.stop - self.first == 1
            held = f"{quoted(names[self.first], 200)} has" if is_one else "its parts have"
            raise Refusal(
                f"The manifest {quoted(self.manifest, 200)} lists {counted(self.rows, 'row')}, but "
                f"{held} {found:,}. Run it again once the delivery is whole.",
                "row_count",
            )


@dataclass(frozen=True)
class Manifest:
    path: str
    listed: Sequence[tuple[str, int | None]] = ()  # each part's address, and its rows if given
    rows: int | None = None
    is_aws: bool = False
    submitted: str = ""

    @property
    def period(self) -> str:
        """A path that all deliveries of its period share, such as `cur/20260101-20260201`."""
        folders = _folders(self.path)
        for at in reversed(range(len(folders))):
            if _PERIOD.fullmatch(folders[at]):
                above = folders[: at - 1] if folders[at - 1 : at] == ["metadata"] else folders[:at]
                return "/".join([*above, folders[at]])
        named = (each for address, _ in self.listed[:1] for each in _folders(address))
        return "/".join([*folders, *filter(_PERIOD.fullmatch, named)])

    @property
    def overwrites(self) -> bool:
        """Whether the next delivery will put its parts in the place of these."""
        last = (_folders(address)[-1:] for address, _ in self.listed)
        return any(not folder or _PERIOD.fullmatch(folder[0]) for folder in last)

    @property
    def data_folder(self) -> str:
        """All of its parts lie below this. It is empty, or ends in a slash."""
        folders = _folders(self.path)
        for at in reversed(range(len(folders) - 1)):
            if folders[at] == "metadata" and _PERIOD.fullmatch(folders[at + 1]):
                folders[at] = "data"
                break
        return "".join(f"{folder}/" for folder in folders)

    def places(self, address: str) -> list[str]:
        """The paths at which a listed part may lie, the likeliest first."""
        base = self.data_folder
        *folders, name = address.removeprefix("s3://").split("/")
        starts: Iterable[int] = range(len(folders) + 1)
        if (last := _folders(base)[-1:]) and last[0] in folders:
            starts = [len(folders) - folders[::-1].index(last[0])]
        return [base + "/".join([*folders[start:], name]) for start in starts]

    def locate(self, address: str, present: Container[str]) -> str | None:
        """The path of a listed part, if it is among those present."""
        return next((path for path in self.places(address) if path in present), None)

    def parts(self, present: Container[str]) -> list[str]:
        paths = []
        for address, _ in self.listed:
            if (path := self.locate(address, present)) is None:
                raise Refusal(
                    f"The manifest {quoted(self.path, 200)} lists {quoted(address, 300)}, which is "
                    "missing. Put that part in its place beside the manifest, and run it again.",
                    "missing_part",
                )
            paths.append(path)
        if len(set(paths)) < len(paths):
            problem = f"The manifest {quoted(self.path, 200)} lists a part twice."
            raise Refusal(f"{problem} Its rows would count double, so take one out.", "manifest")
        return paths

    def row_counts(self, first: int) -> list[RowCount]:
        """For a run in which its first part has that number."""
        counts = [(n, n + 1, rows) for n, (_, rows) in enumerate(self.listed, first)]
        counts.append((first, first + len(self.listed), self.rows))
        return [RowCount(self.path, a, b, rows) for a, b, rows in counts if rows is not None]


def is_manifest_name(path: str) -> bool:
    return bool(_NAME.fullmatch(path.rpartition("/")[2]))


def is_export_part(path: str) -> bool:
    """Whether it is named and placed as exports' parts are, so that a manifest will follow."""
    is_named = _PART.fullmatch(path.rpartition("/")[2])
    return bool(is_named) and any(map(_PERIOD.fullmatch, _folders(path)))


def read_manifest(path: str, size: int, read: Callable[[], bytes]) -> Manifest | None:
    """None if the file is something else."""
    if not is_manifest_name(path):
        return None
    name = f"The manifest {quoted(path, 200)}"
    if size > LARGEST_MANIFEST:
        raise Refusal(f"{name} is over the limit of {format_size(LARGEST_MANIFEST)}.", "limit")
    data = read().removeprefix(b"\xef\xbb\xbf")
    if data.strip() and not re.search(rb'"(reportKeys|dataFiles|blobs)"', data):
        return None
    try:
        content = msgspec.json.decode(data, type=_Content, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        problem = f"{name} is cut off or damaged ({str(error)[:200]})."
        raise Refusal(f"{problem} Have it delivered again.", "manifest") from None
    if (content.report_keys, content.data_files, content.blobs) == (None, None, None):
        return None
    listed: list[tuple[str, int | None]] = [
        *((address, None) for address in content.report_keys or content.data_files or ()),
        *((blob.blob_name, blob.data_row_count) for blob in content.blobs or ()),
    ]
    for address, _ in listed:
        if ".." in address.replace("\\", "/").split("/"):
            problem = f"{name} lists {quoted(address, 300)}, which leads out of its folder."
            raise Refusal(f"{problem} Its parts must lie beside it.", "manifest")
    info, run = content.additional_info or _Details(), content.run_info or _Details()
    rows = info.row_count if content.data_row_count is None else content.data_row_count
    moment = run.submitted_time or "".join(_MOMENT.findall(path))
    return Manifest(path, listed, rows, content.blobs is None, re.sub(r"\D", "", moment))


def current_manifests(
    manifests: Iterable[Manifest], modified: Callable[[str], float]
) -> list[Manifest]:
    """The latest of each period, in the order of periods.

    AWS keeps the current one in the period's own folder, and a copy with each delivery.
    """

    def age(each: Manifest) -> tuple[object, ...]:
        depth = each.path.count("/") * each.is_aws
        return -depth, each.submitted, modified(each.path), natural_order(each.path)

    latest = {each.period: each for each in sorted(manifests, key=age)}
    return [latest[period] for period in sorted(latest, key=natural_order)]


def _folders(path: str) -> list[str]:
    return path.split("/")[:-1]
