"""The bodies that log shippers send, and the bodies that their receivers take."""

import codecs
import io
import re

import msgspec

from lookupsite.engine.formats.archives import MARK_BYTES, compression_of, unpacked
from lookupsite.engine.formats.json.splitter import split_values
from lookupsite.engine.formats.options import Layout
from lookupsite.engine.formats.registry import has_control_bytes
from lookupsite.engine.formats.window import with_slack
from lookupsite.engine.limits import Limits, format_size
from lookupsite.engine.names import quoted
from lookupsite.errors import Refusal

_WHAT_TO_SEND = "Send JSON in UTF-8: an object, an array of objects, or JSON Lines."
_COMPRESSIONS = {"gzip": "gzip", "x-gzip": "gzip", "zstd": "zstd"}
_BINARY_TYPE = re.compile(r"protobuf|grpc|msgpack|avro|cbor")
_OPENS = {mark: re.compile(rb"(\xef\xbb\xbf)?\s*" + re.escape(mark)) for mark in (b"{", b"[")}
_NEXT_OBJECT = {False: re.compile(rb"\}\s*\{"), True: re.compile(rb"\}[ \t]*\{")}  # by `lines`
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


def unpack_body(body: bytes, encoding: str, most_bytes: int) -> bytes:
    """`encoding` is the request's Content-Encoding. No more than the limit is ever unpacked."""
    if (encoding := encoding.strip().lower()) in ("", "identity") or not body:
        return body
    if (compression := _COMPRESSIONS.get(encoding)) is None:
        problem = f"The Content-Encoding {quoted(encoding)} cannot be read."
        raise Refusal(f"{problem} Send gzip, zstd or plain JSON.", "unreadable")
    layout = Layout(format="", names=[], compression=compression)
    whole = io.BytesIO()
    try:
        with unpacked(io.BytesIO(body), layout, Limits()) as stream:
            while whole.tell() <= most_bytes and (piece := stream.read(1 << 18)):
                whole.write(piece)
    except Refusal:
        problem = f"The body is not whole {compression}, as its Content-Encoding says."
        raise Refusal(f"{problem} Send it again, or leave that header out.", "unreadable") from None
    if whole.tell() > most_bytes:
        problem = f"The request is over the size limit of {format_size(most_bytes)}"
        raise Refusal(f"{problem}, counted after unpacking. Send less at once.", "limit")
    return whole.getvalue()


def check_is_json(body: bytes, content_type: str) -> None:
    """Only for what is plainly something else. The reader finds mistakes in JSON."""
    if binary := _BINARY_TYPE.search(content_type.lower()):
        raise Refusal(f"A {binary[0]} body cannot be read. {_WHAT_TO_SEND}", "unreadable")
    if any(opens.match(body) for opens in _OPENS.values()):
        return
    if compression := compression_of(body[:MARK_BYTES]):
        problem = f"The body is packed with {compression}. {_WHAT_TO_SEND}"
        raise Refusal(f"{problem} For gzip or zstd, add Content-Encoding.", "unreadable")
    start = body[:MARK_BYTES]
    if has_control_bytes(start) or "\ufffd" in start.decode(errors="replace")[:-1]:
        raise Refusal(f"The body is binary, as protobuf is. {_WHAT_TO_SEND}", "unreadable")


def concatenated_as_lines(body: bytes, lines: bool) -> bytes | None:
    """If the body is objects one after another: the same as JSON Lines."""
    if not (_OPENS[b"{"].match(body) and _NEXT_OBJECT[lines].search(body)):
        return None
    body = body.removeprefix(codecs.BOM_UTF8)
    split = split_values(with_slack(body), len(body), bracketed=False)
    rest = body[split.size :].strip()  # an object that is cut off, which the reader will refuse
    if (lines and rest) or len(split.starts) + bool(rest) < 2:
        return None
    flat, spans = (
        body.translate(_ONE_LINE),
        zip(split.starts.tolist(), split.ends.tolist(), strict=True),
    )
    return b"\n".join([*(flat[start:end] for start, end in spans), rest])


def answer_as_lines(answer: bytes, lines: bool) -> bytes:
    """From what `enrich_events` gave, in any of its shapes. Each line has its end."""
    if lines:
        return answer
    if b"\n" in answer or b"\r" in answer:  # between tokens, since a string holds none
        answer = answer.translate(_ONE_LINE)
    if answer.startswith(b"["):
        return b"\n".join([*_ARRAY.decode(answer), b""])
    return b"" if answer == b"null" else answer + b"\n"


def destination_body(lines: bytes, format_: str) -> tuple[bytes, str]:
    """Some JSON Lines as a destination takes them, and the content type."""
    match format_:
        case "json":
            return b"[%b]" % lines[:-1].replace(b"\n", b","), "application/json"
        case "hec":
            events = lines[:-1].replace(b"\n", b'}\n{"event":')
            return b'{"event":%b}\n' % events, "application/json"
    return lines, "application/x-ndjson"
