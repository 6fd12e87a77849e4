"""What can be done with lookups. Pages, the API, commands and the admin all call these."""
