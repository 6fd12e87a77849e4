"""Settings. With no environment variables set, everything is embedded in one data folder."""

import django_stubs_ext

from lookupsite.settings.limits import *  # noqa: F403
from lookupsite.settings.machine import *  # noqa: F403
from lookupsite.settings.services import *  # noqa: F403
from lookupsite.settings.sign_in import *  # noqa: F403
from lookupsite.settings.web import *  # noqa: F403

django_stubs_ext.monkeypatch()  # lets Django's classes take type arguments
