"""What can be done with runs. Pages, the API, commands and the admin all call these."""
