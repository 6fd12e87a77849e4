from django import template

from ingestion import display
from lookupsite.engine.names import counted

register = template.Library()
for words in (
    display.amount,
    counted,
    display.duration,
    display.money,
    display.signed_count,
):
    register.filter(words)
