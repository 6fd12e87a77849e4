import socket
from argparse import ArgumentParser
from contextlib import nullcontext, suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from lookupsite.common.database import migrate, retry_until_db_up
from lookupsite.errors import Refusal
from lookupsite.jobs.scheduler import run_scheduler
from lookupsite.jobs.worker import CurrentJob, work_until_idle
from lookupsite.server.starting_page import starting_page
from lookupsite.server.startup import greeting, load_demo, preload
from lookupsite.server.supervisor import Service, supervise, worker_service
from lookupsite.server.web import WebServer, listen

SERVICES = ("workers", "scheduler", "web")
EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # each with this machine's own


class Command(BaseCommand):
    help = "Migrate, then run the web server, the workers and the scheduler."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
        parser.add_argument("--demo", action="store_true", help="add a tenant with sample data")
        parser.add_argument("--only", choices=SERVICES, help="run one service, and do not migrate")

    def handle(self, host: str, port: int, demo: bool, only: str | None, **options: Any) -> None:
        try:
            listener = listen(host, port) if only in (None, "web") else None
        except Refusal as refusal:
            raise CommandError(refusal) from refusal
        if listener and not settings.URL_IS_GIVEN:
            _adopt_address(host, listener.getsockname()[1])
            if host in EVERY_ADDRESS:
                self.say("Set LOOKUPSITE_URL for people to open the site from other machines.")
        with starting_page(listener) if listener else nullcontext():
            if not only:
                self.say("Starting. The first time, compiling for this machine can take a minute.")
                retry_until_db_up(migrate)
            preload()
            if demo:
                load_demo()
        welcome = f"Running the {only}." if only else greeting(demo)
        services = [service for service in _services(listener) if only in (None, service.name)]
        supervise(services, on_ready=lambda: self.say(welcome))

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _adopt_address(host: str, port: int) -> None:
    """With no LOOKUPSITE_URL, links lead to where the site listens, also those of commands."""
    name = EVERY_ADDRESS.get(host, host)
    name = f"[{name}]" if ":" in name else name
    settings.ALLOWED_HOSTS.append(name)
    settings.SITE_URL = f"http://{name}:{port}"
    with suppress(OSError):  # a full disk must not keep the site from starting, and clearing up
        settings.ADDRESS_FILE.write_text(settings.SITE_URL)


def _services(listener: socket.socket | None) -> list[Service]:
    services = [worker_service(_run_worker) for _ in range(settings.WORKERS)]
    services.append(Service("scheduler", run_scheduler))
    if listener:
        services.append(Service("web", lambda: WebServer(listener).run()))
    return services


def _run_worker(current: CurrentJob) -> None:
    """One Celery worker to a process, so that only an idle one ever takes a message."""
    from lookupsite.celery import app

    def work() -> None:
        work_until_idle(current)

    app.task(name="work")(work)
    app.WorkController(
        pool_cls="solo", without_gossip=True, without_heartbeat=True, without_mingle=True
    ).start()
