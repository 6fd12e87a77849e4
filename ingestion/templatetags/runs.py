from django import template

from ingestion import naming
from lookupsite.tabular.names import counted

register = template.Library()
for words in (naming.amount, counted, naming.duration, naming.percent):
    register.filter(words)
