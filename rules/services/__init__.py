"""What can be done with pipelines. Pages, the API, commands and the admin all call these."""
