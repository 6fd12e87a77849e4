"""Mail to members, sent by jobs."""
