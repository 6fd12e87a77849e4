"""What every benchmark needs: its settings, a real site, fair timing and a line in the report."""

import os
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import psutil

from tests.support.server import Server
from tests.support.site import Site

MB, GB = 10**6, 10**9


@dataclass(frozen=True)
class Bench:
    folder: Path  # generated data stays here between invocations
    seed: int
    scale: float  # 1 is the full size
    repeats: int
    shape: str
    only: list[str]  # the cases wanted, as names or patterns with *, or all if there are none

    def wants(self, case: str) -> bool:
        return not self.only or any(fnmatch(case, pattern) for pattern in self.only)

    def generated(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / f"seed{self.seed}-scale{self.scale:g}-{name}"
        if not path.exists():
            write(partial := path.with_name(f"partial-{path.name}"))
            partial.rename(path)
        return path

    def in_turn(self, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
        """The median of each one's seconds. They take turns, so that they meet the same noise."""
        rounds = [{name: run() for name, run in contenders.items()} for _ in range(self.repeats)]
        return {name: statistics.median(each[name] for each in rounds) for name in contenders}

    @contextmanager
    def site(self, **settings: object) -> Iterator[tuple[Server, Site]]:
        """A fresh `lookupsite serve` with a worker for each core, and an API client."""
        folder = Path(tempfile.mkdtemp(prefix="site-", dir=self.folder))
        try:
            with Server(folder, **{"WORKERS": psutil.cpu_count(), **settings}) as server:
                token = server.command("create_token", "bench", "--create-tenant", check=True)
                server.start()
                yield server, Site(server.address, token.stdout.strip())
        finally:
            shutil.rmtree(folder)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def settle_disk() -> None:
    """Wait for earlier writes to reach the disk, so that nobody is timed on another's."""
    os.sync()


def warm(*paths: Path) -> None:
    """Bring inputs back into the page cache, which may have let them go since their last turn."""
    for path in paths:
        if path.stat().st_size < psutil.virtual_memory().total // 4:
            with path.open("rb", buffering=0) as file:
                while file.read(MB):
                    pass


def upload(site: Site, path: Path) -> str:
    """Send a file of any size in parts, and give the id that routes take as `upload`."""
    started: dict[str, Any] = site.post(
        "uploads/", {"name": path.name, "size": path.stat().st_size}
    )
    with path.open("rb") as file:
        for part in started["parts"]:
            assert site.send_part(part, file.read(part["size"])) == 200
    site.post(f"uploads/{started['id']}/finish/")
    return str(started["id"])


@contextmanager
def peak_memory(server: Server) -> Iterator[list[int]]:
    """Gives a list of one number: the most private memory that any one process has had."""
    peak, done = [0], threading.Event()
    processes = psutil.Process(server.program.process.pid).children(recursive=True)

    def watch() -> None:
        while not done.wait(0.05):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    memory = process.memory_info()
                    peak[0] = max(peak[0], memory.rss - memory.shared)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def report(work: str, ours: str, beside: str = "") -> None:
    print(f"| {work} | {ours} | {beside} |", flush=True)


def report_race(work: str, seconds: dict[str, float], note: str = "") -> None:
    """The first of `seconds` is ours."""
    (_, ours), *peers = seconds.items()
    beside = ", ".join(f"{name} {time:.2f} s ({time / ours:.1f}×)" for name, time in peers)
    report(work, f"{ours:.2f} s{note and f' ({note})'}", beside)
