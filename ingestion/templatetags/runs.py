from django import template

from ingestion.naming import amount, counted, percent

register = template.Library()
register.filter(amount)
register.filter(counted)
register.filter(percent)
