"""What higher apps add to this one, from their `AppConfig.ready()`."""

# URL names that take a pipeline's id. Its page loads each with htmx, below the rules.
pipeline_panels: list[str] = []
