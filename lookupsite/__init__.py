"""The ground that the apps stand on, and the Python API: see `connect`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from lookupsite.errors import Outage, Refusal

__all__ = ["Outage", "Refusal", "Site", "SiteError", "Version", "connect"]

if TYPE_CHECKING:
    from lookupsite.client.site import Site, SiteError, Version, connect
else:

    def __getattr__(name: str) -> Any:
        """On first use, so that the server starts without pandas."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(f"lookupsite.client.site:{name}")
