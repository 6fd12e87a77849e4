"""Template tags that every template has."""

from django import template

from lookupsite.tenants.pages import page_url

register = template.Library()
register.simple_tag(page_url)
