"""Signing in, and the pages about a tenant's members, tokens and audit log."""
