"""Signals that the site's own packages send to the apps above them."""

from django.dispatch import Signal

web_stopping = Signal()  # in each web process as it ends, since `atexit` does not run in forks
demo_requested = Signal()  # with the demo tenant in scope

# Questions about the tenant in scope, which receivers answer with a number.
count_runs = Signal()  # that are under way
count_table_bytes = Signal()
count_copied_bytes = Signal()  # of inputs, besides the stored files themselves
