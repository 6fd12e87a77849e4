"""Several files as one zip, which is sent as it is written."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from zipfile import ZipFile

from lookupsite.engine.formats.source import Source
from lookupsite.engine.names import shared_folder

_BLOCK = 512 << 10


class _Unsent(io.BytesIO):
    """It cannot tell its position, so `zipfile` never goes back to what has been sent."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


def zipped(sources: Sequence[Source]) -> Iterator[bytes]:
    """A file that has an earlier one's name goes into a numbered folder."""
    start = len(shared_folder([source.name for source in sources]))
    seen: Counter[str] = Counter()
    with ZipFile(unsent := _Unsent(), "w") as archive:
        for source in sources:
            seen[name := source.name[start:]] += 1
            path = name if seen[name] == 1 else f"{seen[name]}/{name}"
            with source.open() as file, archive.open(path, "w", force_zip64=True) as entry:
                while block := file.read(_BLOCK):
                    entry.write(block)
                    yield unsent.take()
    yield unsent.take()
