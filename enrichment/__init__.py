"""Lookups: named tables with versions."""
