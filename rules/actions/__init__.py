"""Everything that changes a pipeline. Pages, the API, commands and the admin all call these."""
