"""PostgreSQL, where a process that stalls inside a transaction does not keep its locks."""

from django.conf import settings
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def _set_autocommit(self, autocommit: bool) -> None:
        """Set for each transaction: PgBouncer refuses it at startup, and keeps no session."""
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if not autocommit:
            limit = f"'{max(settings.LEASE_SECONDS, 30)}s'"
            with self.wrap_database_errors:
                self.connection.execute(f"SET LOCAL idle_in_transaction_session_timeout = {limit}")
