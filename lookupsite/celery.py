"""The Celery app. Its one task, "work", tells a worker to look at the job table."""

from celery import Celery
from django.conf import settings

app = Celery("lookupsite", fixups=[])  # Celery's Django fixup would reconnect for every task
app.conf.update(
    broker_url=settings.BROKER_URL or "pipe://localhost",
    broker_transport=None if settings.BROKER_URL else "lookupsite.jobs.pipe:Transport",
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 5, "max_retries": 0},
    task_default_queue="lookupsite",
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)
