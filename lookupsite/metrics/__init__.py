"""Counts and times for Prometheus, kept only when LOOKUPSITE_METRICS_TOKEN is set."""
