import io
from typing import BinaryIO, cast

_BUFFER_BYTES = 64 << 10  # larger reads go straight into the caller's memory


class SeekableReader(io.RawIOBase):
    """A file of known size that can be read from any position. Subclasses give `fill`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.position = 0

    def fill(self, buffer: memoryview) -> int:
        """Read at least one byte at `position`. The buffer ends no later than the file."""
        raise NotImplementedError

    def buffered(self) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(self, _BUFFER_BYTES))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.size)[whence]
        if position < 0:
            raise OSError("That position is before the start of the file.")
        self.position = position
        return position

    def readinto(self, buffer: object) -> int:
        view = memoryview(buffer).cast("B")[: max(self.size - self.position, 0)]  # type: ignore[arg-type]
        count = self.fill(view) if view.nbytes else 0
        self.position += count
        return count

    def readall(self) -> bytes:
        """In large reads: the inherited method would ask for a few kilobytes at a time."""
        return b"".join(iter(lambda: self.read(min(self.size, 8 << 20)), b""))
