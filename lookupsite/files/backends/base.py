"""What the site asks of a Django storage. Nothing here imports boto3."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from django.http import HttpRequest

from lookupsite.engine.formats.source import Source
from lookupsite.errors import Conflict

# Called once all of an object has been sent, and before it shows. If it raises, nothing shows.
BeforeShowing = Callable[[], object] | None
Pieces = Sequence[tuple[str, int]]  # the key and the size of each
UPLOAD_GONE = "This upload is finished or gone. Start another."


class S3Location(NamedTuple):
    bucket: str
    key: str

    @classmethod
    def at(cls, address: str) -> Self:
        bucket, _, key = address.removeprefix("s3://").partition("/")
        return cls(bucket, key)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


class Upload(Protocol):
    key: str
    transfer: str
    part_size: int


class Backend(Protocol):
    @property
    def address(self) -> str:
        """As s3://bucket/folder/, or empty if the files are on this machine."""
        return ""

    @property
    def origin(self) -> str:
        """The host that signed addresses lead to, as a page's policy names it, if not the site."""
        return ""

    def put(self, key: str, path: Path, cache: bool = False) -> None:
        """Take over a scratch file, and return once it would outlast a power cut.

        `cache` says that `local_path` will soon be asked for it.
        """

    def local_path(self, key: str) -> Path:
        """A file on this machine, which can be mapped into memory."""

    def source(self, key: str, name: str, size: int) -> Source:
        """For reading from any position, without fetching the rest."""

    def size(self, name: str) -> int: ...

    def delete(self, name: str) -> None: ...

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        """The key and the bytes of each file in the folder, however deep."""

    def keys(self, folder: str) -> Iterator[str]:
        return (key for key, _ in self.sizes(folder))

    def copy_to_bucket(
        self, pieces: Pieces, whole: Source, target: S3Location, before: BeforeShowing = None
    ) -> None: ...

    def join(self, pieces: Pieces, key: str) -> Pieces:
        """Make the pieces ready to be downloaded, as one file at `key` if that is needed."""
        return pieces

    def download_url(self, key: str, name: str, content_type: str) -> str | None:
        """Where a browser can fetch the file without passing through the site."""
        return None

    def begin_upload(self, key: str) -> str:
        """Start a resumable upload, and give its `transfer`."""

    def part_url(self, upload: Upload, number: int, size: int) -> str: ...

    def write_part(self, transfer: str, number: int, at: int, size: int, body: HttpRequest) -> None:
        """Only called if `part_url` leads to the site."""
        raise Conflict(UPLOAD_GONE)

    def parts(self, upload: Upload) -> dict[int, int]:
        """The size of each part that has arrived, by its number."""

    def finish_upload(self, upload: Upload) -> None: ...

    def abort_upload(self, upload: Upload) -> None: ...
