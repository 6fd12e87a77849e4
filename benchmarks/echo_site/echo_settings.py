from lookupsite.settings import *  # noqa: F403

ROOT_URLCONF = "echo_urls"
