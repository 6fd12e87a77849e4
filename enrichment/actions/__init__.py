"""What can be done to a lookup. Pages, the API, commands and the admin all call these."""
