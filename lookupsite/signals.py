"""Signals that `serve` sends."""

from django.dispatch import Signal

web_stopping = Signal()  # in each web process as it ends, since `atexit` does not run in forks
demo_requested = Signal()  # with the demo tenant in scope
