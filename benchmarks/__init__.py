"""Lookupsite timed beside the scripts that a user could write instead."""

import os

import django

# The tests' API client is ours too, and it imports models.
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
