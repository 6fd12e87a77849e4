"""The embedded broker: a kombu transport over a named pipe in the data folder.

A waiting worker wakes the moment a message is written, where kombu's own disk transports poll. A
message that nobody is there to read is dropped, which the queue allows. Only a task's name is sent,
since no task has arguments, and a whole message is more than macOS writes in one piece.
"""

import os
import select
import uuid
from contextlib import suppress
from queue import Empty
from typing import Any

from django.conf import settings
from kombu.transport import virtual

MESSAGE_BYTES = 512  # on every POSIX system, a write of this size is never split or interleaved


class Channel(virtual.Channel):
    connection: "Transport"

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        task = message["headers"]["task"].encode()
        with suppress(BlockingIOError):  # a full pipe holds enough to wake everybody
            os.write(self.connection.pipe, task.ljust(MESSAGE_BYTES))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        select.select([self.connection.pipe], [], [], 1)
        try:
            task = os.read(self.connection.pipe, MESSAGE_BYTES).decode().rstrip()
        except BlockingIOError:
            raise Empty from None
        tag = str(uuid.uuid4())
        return {
            "body": "[[], {}, {}]",  # Celery's arguments, keyword arguments and callbacks
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": {"task": task, "id": tag},
            "properties": {"delivery_tag": tag, "delivery_info": {"routing_key": queue}},
        }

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
