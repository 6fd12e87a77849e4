"""Pipelines and events over HTTP."""
