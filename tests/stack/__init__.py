"""The site on PostgreSQL, Redis, S3 and SMTP, each a throwaway server on a free port."""
