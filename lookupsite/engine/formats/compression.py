"""Compressing a result. Its pieces are compressed one by one, which gzip and zstd both allow.

Django imports this at start-up, so the libraries are imported when first used.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from lookupsite.engine.formats.format import Format
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

EXTENSIONS = {"gzip": ".gz", "zstd": ".zst"}
_GZIP_LEVEL = 2  # about a tenth larger than the usual level, in a third of its time
_GZIP_HEADER = 31

Write: TypeAlias = Callable[[Any], object]


def check_compression(name: str | None, result: Format | None) -> None:
    """`result` is None while it is not known."""
    if name and name not in EXTENSIONS:
        raise Refusal(f"The compression {quoted(name)} is not one of {', '.join(EXTENSIONS)}.")
    if name and result and not result.is_text:
        raise Refusal(
            f"{result.label} files are compressed already. Leave compression out, or choose CSV "
            "or JSON Lines as the format."
        )


@contextmanager
def compressing(write: Write, name: str | None) -> Iterator[Write]:
    if name == "gzip":
        from zlib_ng import zlib_ng

        packer = zlib_ng.compressobj(_GZIP_LEVEL, wbits=_GZIP_HEADER)
        yield lambda data: write(packer.compress(data))
        write(packer.flush())
    elif name == "zstd":
        import pyarrow as pa

        yield lambda data: write(pa.compress(data, "zstd", asbytes=True))
        write(pa.compress(b"", "zstd", asbytes=True))  # or a result of no rows would be no file
    else:
        yield write
