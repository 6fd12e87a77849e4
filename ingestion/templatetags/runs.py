from django import template

from ingestion import naming

register = template.Library()
for words in (naming.amount, naming.counted, naming.delimiters, naming.duration, naming.percent):
    register.filter(words)
