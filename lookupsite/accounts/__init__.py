"""Signing in, and choosing or resetting a password."""
