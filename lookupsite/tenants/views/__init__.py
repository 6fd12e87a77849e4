"""Pages for entering a tenant, and for its members, tokens and audit log."""
