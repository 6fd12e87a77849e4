"""A pipeline as one document: what the API, the forms and YAML files all describe."""
