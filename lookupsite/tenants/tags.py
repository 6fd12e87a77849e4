"""Template tags that every template has."""

from django import template

from lookupsite.tenants.scope import page_url

register = template.Library()
register.simple_tag(page_url)
