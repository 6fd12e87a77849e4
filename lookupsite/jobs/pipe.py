"""The embedded broker: a kombu transport over a named pipe in the data folder.

A waiting worker wakes the moment a message is written, where kombu's own disk transports poll. A
message that nobody is there to read is dropped, which the queue allows.
"""

import os
import select
from contextlib import suppress
from queue import Empty
from typing import Any

from django.conf import settings
from kombu.transport import virtual
from kombu.utils.json import dumps, loads

MESSAGE_BYTES = select.PIPE_BUF  # a write of this size is never split or interleaved


class Channel(virtual.Channel):
    connection: "Transport"

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        with suppress(BlockingIOError):  # a full pipe holds enough to wake everybody
            os.write(self.connection.pipe, dumps(message).encode().ljust(MESSAGE_BYTES))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        select.select([self.connection.pipe], [], [], 1)
        try:
            return loads(os.read(self.connection.pipe, MESSAGE_BYTES))
        except BlockingIOError:
            raise Empty from None

    def _purge(self, queue: str) -> int:
        return 0


class Transport(virtual.Transport):
    Channel = Channel
    polling_interval = None  # reading waits by itself
    driver_type = driver_name = "pipe"

    def establish_connection(self) -> Any:
        path = settings.DATA_DIR / "broker.pipe"
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        self.pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        return super().establish_connection()

    def close_connection(self, connection: Any) -> None:
        super().close_connection(connection)
        os.close(self.pipe)
